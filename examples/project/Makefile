CFLAGS = -O2 -Iinclude
OBJECTS = src/layers.o src/main.o src/numbers.o

network: $(OBJECTS)
	$(CC) $(OBJECTS) -o $@ -lm

clean:
	rm -f network $(OBJECTS)
