cmake_minimum_required(VERSION 3.18)
project(network C)

add_executable(network src/layers.c src/main.c src/numbers.c)
target_include_directories(network PRIVATE include)
target_link_libraries(network PRIVATE m)

find_package(konrul REQUIRED)
konrul_lift(network)
