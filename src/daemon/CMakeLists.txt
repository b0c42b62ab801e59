gpuyard_part(daemon USES api driver enforcement formats history insight jobs metrics probe share Boost::headers APART event_loop.cpp)
