#include "formats/logs/log.h"

#include <deque>
#include <functional>

#include "formats/logs/dcgmi.h"
#include "formats/logs/delimited.h"
#include "formats/logs/gpustat.h"
#include "formats/logs/meanings.h"
#include "formats/logs/remedies.h"
#include "formats/logs/rows.h"
#include "formats/logs/smi_tables.h"
#include "formats/logs/wide_rows.h"

namespace gpuyard {
namespace {

/// A log's samples must begin within this much of it, which is all that is kept in memory.
constexpr std::size_t kOpeningBytes = 1U << 20U;
constexpr std::size_t kOpeningLines = 20'000;

/// Puts the line's number before what `action` refuses.
template <class Action>
void on_line(std::size_t number, const Action& action) {
  try {
    action();
  } catch (const Failure& failure) {
    if (failure.error.message.starts_with("line ")) throw;
    refuse("line {}: {}", number, failure.error.message);
  }
}

/// The start of a log, which is read more than once.
struct Opening {
  explicit Opening(LineReader& reader) {
    try {
      for (std::size_t size = 0; size < kOpeningBytes && lines.size() < kOpeningLines; size += texts.back().size()) {
        const auto line = reader.next();
        is_all = !line;
        if (is_all) break;
        lines.push_back(*line);
        lines.back().text = texts.emplace_back(line->text);
      }
    } catch (const Failure& failure) {
      // A long line of JSON is better refused for being JSON.
      if (lines.empty()) throw;
      ended_by = failure.error;
    }
  }

  std::deque<std::string> texts;
  std::vector<LogLine> lines;
  bool is_all = false;
  std::optional<Error> ended_by;
};

using MakeReader = std::function<std::unique_ptr<FormatReader>(RowSink&)>;

template <class Reader, class... Args>
MakeReader maker_of(const Args&... args) {
  return [=](RowSink& sink) { return std::make_unique<Reader>(sink, args...); };
}

/// What one reader makes of the opening.
struct Trial {
  Trial(MakeReader maker, const Opening& opening) : make(std::move(maker)) {
    const auto reader = make(survey);
    try {
      for (const LogLine& line : opening.lines) on_line(line.number, [&] { reader->take(line); });
      if (opening.is_all || survey.rows == 0) reader->finish();
    } catch (const Failure& failure) {
      complaint = failure.error.message;
    }
  }

  MakeReader make;
  Survey survey;
  std::optional<std::string> complaint;
};

/// The reader that finds the most readings. A job's output may have one table in it, and then the log proper.
Trial best_trial(const Opening& opening, const LogFacts& facts) {
  Trial delimited{maker_of<DelimitedReader>(facts.columns), opening};
  const bool has_readings = delimited.survey.rows > 0 && !delimited.survey.layout->channels.empty();
  for (const MakeReader& make :
       {maker_of<SmiTableReader>(true), maker_of<GpustatReader>(), maker_of<DcgmiReader>(std::string_view{"GPU"}),
        maker_of<DcgmiReader>(std::string_view{"GPU-I"}), maker_of<SmiTableReader>(false)}) {
    Trial trial{make, opening};
    if (trial.survey.rows <= (has_readings ? delimited.survey.rows : 0)) continue;
    if (facts.columns)
      refuse("is the output of nvidia-smi, gpustat or dcgmi, which names its own figures: leave out --columns");
    return trial;
  }
  if (delimited.survey.rows == 0) refuse_unread(opening.lines, facts, delimited.complaint);
  return delimited;
}

/// Hands any reader's rows to the sorter, with the meanings that the survey found.
class Assembler : public RowSink {
 public:
  Assembler(const Survey& survey, const LogFacts& facts)
      : survey_(survey), facts_(facts), settled_(settle_meanings(survey, facts)) {
    if (settled_.channels.empty() && !settled_.unknown_names().empty()) {
      refuse("line {}: no column is a reading that is known. {}", std::max<std::size_t>(settled_.line, 1),
             how_to_name_load(settled_, survey));
    }
  }

  void begin(const Layout& announced) override {
    layout_ = with_meanings_of(settled_, announced);
    wide_ = WideRows::of(*layout_);
    if (wide_) layout_ = wide_->layout();
    if (rows_) rows_->check(*layout_);
  }

  void restart() override {
    if (rows_) rows_->restart();
  }

  void date(const ShownTime& time, std::size_t line) override {
    // cmd.exe prints the date and the time on a line each.
    const auto date = time.date || date_line_.is_used ? time.date : date_line_.time.date;
    date_line_ = {time, line};
    date_line_.time.date = date;
  }

  void add(std::span<const std::string_view> cells, std::size_t line) override {
    if (line < survey_.first_line) return;
    if (!rows_) rows_.emplace(*layout_, facts_, survey_, settled_);
    date_line_.is_used = true;
    if (!wide_) return rows_->add(*layout_, cells, line, date_line_);
    for (std::size_t gpu = 0; gpu < wide_->gpus(); ++gpu)
      rows_->add(*layout_, wide_->row_of(gpu, cells), line, date_line_);
  }

  Log finish() {
    Log log{rows_->finish(), remarks_on_meanings(settled_, survey_)};
    if (auto remark = rows_->remark()) log.remarks.push_back(std::move(*remark));
    return log;
  }

 private:
  const Survey& survey_;
  const LogFacts& facts_;
  Layout settled_;
  std::optional<Layout> layout_;
  std::optional<WideRows> wide_;
  std::optional<RowSorter> rows_;
  DateLine date_line_;
};

Log read_or_refuse(int fd, const LogFacts& facts) {
  LineReader lines{fd};
  std::optional<Opening> opening{std::in_place, lines};
  const Trial trial = best_trial(*opening, facts);
  Assembler assembler{trial.survey, facts};
  const auto reader = trial.make(assembler);
  const auto take = [&](const LogLine& line) { on_line(line.number, [&] { reader->take(line); }); };
  std::ranges::for_each(opening->lines, take);
  if (opening->ended_by) throw Failure{*opening->ended_by};
  opening.reset();
  while (const auto line = lines.next()) take(*line);

  const std::vector<std::string> remarks = reader->finish();
  Log log = assembler.finish();
  log.remarks.insert(log.remarks.end(), remarks.begin(), remarks.end());
  if (auto remark = lines.remark()) log.remarks.push_back(std::move(*remark));
  return log;
}

}  // namespace

Result<Log> read_log(int fd, const LogFacts& facts) {
  try {
    return read_or_refuse(fd, facts);
  } catch (const Failure& failure) {
    return failure.error;
  }
}

}  // namespace gpuyard
