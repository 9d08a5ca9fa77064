// Markers for code that both the host compiler and nvcc read.
#pragma once

#ifdef __CUDACC__
#define RNSIGN_DEVICE __device__ __forceinline__
#define RNSIGN_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define RNSIGN_DEVICE inline
#define RNSIGN_HOST_DEVICE inline
#endif

// On a GPU, only an unrolled loop can index an array that lives in registers.
#ifdef __CUDA_ARCH__
#define RNSIGN_UNROLL _Pragma("unroll")
#define RNSIGN_NO_UNROLL _Pragma("unroll 1")
#else
#define RNSIGN_UNROLL
#define RNSIGN_NO_UNROLL
#endif
