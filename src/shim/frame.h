#pragma once

#include "shim/holding.h"
#include "shim/question.h"
#include "shim/real_tool.h"

namespace gpuyard::shim {

struct ViewFrame : RealTool::Output {
  std::optional<std::string> note;  // For stderr.
};

/// One answer to the question, as the environment sees it.
ViewFrame make_frame(const RealTool& tool, const Question& question, const Holding& holding,
                     const HoldingSource& source);

}  // namespace gpuyard::shim
