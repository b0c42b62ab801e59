#include "view/view_requests.h"

namespace gpuyard {

bool ViewRequests::answer(std::string_view op, const Call& call) {
  attempt(call, [&] {
    if (op == NodesRequest::kOp) return call.reply(to_json(cluster_.nodes()));
    if (op == NodeRequest::kOp)
      return reply_with_node(call, cluster_.node(call.request->as<NodeRequest>().node).or_throw());
    throw Failure{fail(Fault::kRefused,
                       "this daemon is a cluster view, which books nothing and sees no processes: run this on a node. "
                       "Here, use `gpuyard jobs`, `report`, `export`, `waste` and `gpus`")};
  });
  return true;
}

void ViewRequests::introduce(Pong& pong) {
  pong.is_view = true;
  pong.has_root = false;
}

void ViewRequests::look_for(const JobChoice& choice, const Ready& ready) {
  cluster_.bring_up_to_date(choice, [this, choice, ready] { ready(cluster_.absence_of(choice)); });
}

}  // namespace gpuyard
