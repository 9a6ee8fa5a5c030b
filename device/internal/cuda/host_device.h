#pragma once

// For functions that nvcc compiles for the GPU, and that the host can run too.
#ifdef __CUDACC__
#define MRI_HOST_DEVICE __host__ __device__
#define MRI_UNROLL _Pragma("unroll")
#else
#define MRI_HOST_DEVICE
#define MRI_UNROLL
#endif
