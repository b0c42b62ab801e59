#pragma once

#include "api/messages.h"

namespace gpuyard {

/// Whom the web process asks for. The daemon takes this field from nobody else.
struct Visitor {
  std::string name;  // Empty if the proxy has named nobody.
};

inline void describe(Json& json, Visitor& visitor) { json("visitor", visitor.name); }

template <class Request>
struct VisitorsCall {
  Call<Request> call;
  Visitor visitor;

  friend void describe(Json& json, VisitorsCall& whole) {
    describe(json, whole.call);
    describe(json, whole.visitor);
  }
};

template <class Request>
std::string request_line(const Request& request, Visitor visitor) {
  return to_json(VisitorsCall<Request>{{request}, std::move(visitor)}, Json::Times::kExact);
}

}  // namespace gpuyard
