gpuyard_part(server USES api formats history Boost::headers APART system_engine.cpp)
