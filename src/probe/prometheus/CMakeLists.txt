gpuyard_part(prometheus USES model APART answer.cpp)
