import { render } from "preact";
import { parse } from "./api/client";
import { hasFigures } from "./api/jobs";
import type { Report } from "./api/types";
import { isWastePage, jobIdInPath } from "./app/address";
import { Frame } from "./app/Frame";
import { JobPage } from "./job/JobPage";
import { JobReport } from "./job/JobReport";
import { ReportWithoutCharts } from "./job/ReportWithoutCharts";
import { OverviewPage } from "./overview/OverviewPage";
import { WastePage } from "./waste/WastePage";
import "./styles/index.css";
import "./waste/waste.css";

// `gpuyard report --html` puts the job into the document, which must then work without a server.
const saved = document.getElementById("saved")?.textContent;

function page() {
  if (saved) {
    const report = parse(saved) as Report;
    return hasFigures(report.job) ? <JobReport report={report} saved /> : <ReportWithoutCharts report={report} saved />;
  }
  if (isWastePage) return <WastePage />;
  return jobIdInPath === undefined ? <OverviewPage /> : <JobPage id={jobIdInPath} />;
}

render(<Frame saved={Boolean(saved)}>{page()}</Frame>, document.getElementById("app") ?? document.body);
