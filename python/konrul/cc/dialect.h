/* Lets clang read text that another compiler has preprocessed. */

/* A function that nothing calls is then not lifted. */
#pragma clang diagnostic ignored "-Wunused-function"
#pragma clang diagnostic ignored "-Wunneeded-internal-declaration"

/* The text has these already, so clang's headers of intrinsics must not bring them again. */
#define __MM_MALLOC_H
#define __CLANG_MAX_ALIGN_T_DEFINED

#ifdef KONRUL_GCC
#define _Float32 float
#define _Float32x double
#define _Float64 double
#define _Float64x long double
#ifdef __x86_64__
#define _Float128 __float128
#else
#define _Float128 long double
#endif
#define __malloc__(...) __malloc__
#endif
