gpuyard_part(server USES api formats history Boost::headers APART event_loop.cpp)
