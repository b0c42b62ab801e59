#include "formats/monitor_files.h"

#include "base/indented_json.h"
#include "base/json.h"
#include "base/text.h"

namespace gpuyard {
namespace {

struct MonitorPanel {
  std::string_view type;
  std::string_view title;
  std::string_view unit;
  std::string_view query;
  std::string_view legend;
};

constexpr auto kMonitorPanels = std::to_array<MonitorPanel>({
    {"stat", "Booked GPUs", "none", "sum(genv_attached_devices_total)", ""},
    {"stat", "Environments", "none", "sum(genv_environments_total)", ""},
    {"stat", "Users", "none", "sum(genv_users_total)", ""},
    {"stat", "GPUs are simulated", "bool_yes_no", "max(genv_gpus_simulated or 0 * genv_is_installed)", ""},
    {"timeseries", "GPU load", "percent", "genv_device_utilization", "GPU {{index}}"},
    {"timeseries", "GPU memory in use", "percentunit", "genv_device_memory_used_bytes / genv_device_memory_total_bytes",
     "GPU {{index}}"},
    {"timeseries", "GPU memory by environment", "bytes",
     R"(sum by (eid) (genv_process_used_gpu_memory_bytes{eid!=""}))", "{{eid}}"},
    {"timeseries", "GPU memory outside environments", "bytes",
     R"(sum by (device) (genv_process_used_gpu_memory_bytes{eid=""}))", "GPU {{device}}"},
    {"timeseries", "Booked GPUs by user", "none", "genv_user_attached_devices_total", "{{username}}"},
    {"timeseries", "Temperature", "celsius", "genv_device_temperature", "GPU {{index}}"},
});

std::string monitor_dashboard() {
  constexpr int kGridWidth = 24;
  std::vector<std::string> panels;
  int left = 0;
  int top = 0;
  for (const MonitorPanel& panel : kMonitorPanels) {
    const auto [width, height] = panel.type == "stat" ? std::pair{6, 4} : std::pair{12, 8};
    panels.push_back(fmt::format(
        R"({{"id":{},"type":"{}","title":"{}","gridPos":{{"x":{},"y":{},"w":{},"h":{}}},)"
        R"("datasource":{{"type":"prometheus","uid":"gpuyard-monitor"}},)"
        R"("fieldConfig":{{"defaults":{{"unit":"{}","min":0,"color":{{"mode":"palette-classic"}}}},"overrides":[]}},)"
        R"("targets":[{{"refId":"A","expr":{},"legendFormat":"{}"}}]}})",
        panels.size() + 1, panel.type, panel.title, left, top, width, height, panel.unit,
        to_json(std::string{panel.query}), panel.legend));
    left = (left + width) % kGridWidth;
    if (left == 0) top += height;
  }
  return indented_json(
      fmt::format(R"({{"uid":"gpuyard-monitor","title":"GPUs and environments","schemaVersion":39,"refresh":"30s",)"
                  R"("time":{{"from":"now-1h","to":"now"}},"panels":[{}]}})",
                  join(panels, ",")));
}

constexpr std::string_view kMonitorScrape = R"(global:
  scrape_interval: 15s

scrape_configs:
  - job_name: genv
    static_configs:
      - targets: [{}]
)";

constexpr std::string_view kMonitorGrafana = R"([server]
http_addr = 127.0.0.1

[paths]
provisioning = """{0}/provisioning"""

[auth.anonymous]
enabled = true
org_role = Viewer

[dashboards]
default_home_dashboard_path = """{0}/dashboards/overview.json"""
)";

constexpr std::string_view kMonitorDataSource = R"(apiVersion: 1

datasources:
  - name: Prometheus
    uid: gpuyard-monitor
    type: prometheus
    access: proxy
    url: http://localhost:9090
    isDefault: true
    jsonData:
      timeInterval: 15s
)";

constexpr std::string_view kMonitorProvider = R"(apiVersion: 1

providers:
  - name: gpuyard-monitor
    type: file
    options:
      path: {}
)";

}  // namespace

std::vector<MonitorFile> monitor_files(const std::string& folder, const Address& target) {
  const std::string grafana = folder + "/grafana";
  // A JSON string is a YAML one too.
  std::vector<MonitorFile> files{
      {folder + "/prometheus/prometheus.yml", fmt::format(kMonitorScrape, to_json(target.text()))},
      {grafana + "/grafana.ini", fmt::format(kMonitorGrafana, grafana)},
      {grafana + "/provisioning/datasources/default.yml", std::string{kMonitorDataSource}},
      {grafana + "/provisioning/dashboards/default.yml",
       fmt::format(kMonitorProvider, to_json(grafana + "/dashboards"))}};
  for (MonitorFile& file : files) file.text.insert(0, "# `gpuyard monitor` writes this file anew at each start.\n");
  files.push_back({grafana + "/dashboards/overview.json", monitor_dashboard()});
  return files;
}

}  // namespace gpuyard
