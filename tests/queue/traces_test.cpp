// Replays calls that were recorded on TensorFlow's queues; data/traces/README.md has the format.

#include <algorithm>
#include <chrono>
#include <fstream>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <string>

#include "queue/kinds.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

struct Step {
  int line;
  std::string operation;
  Ints arguments;
  std::string result;
};

struct Trace {
  Ints options;
  std::vector<Step> steps;
};

Ints numbers_in(std::istream& words) { return {std::istream_iterator<int>(words), {}}; }

std::vector<Trace> read_traces(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open " + path + "; run this in the tests folder");
  std::vector<Trace> traces;
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    std::istringstream words(line);
    std::string first;
    if (!(words >> first) || first.starts_with('#')) continue;
    if (first == "case") {
      words >> first;
      traces.push_back({numbers_in(words), {}});
    } else {
      const std::string result = line.substr(line.find("-> ") + 3);
      traces.back().steps.push_back(
          {number, first, numbers_in(words), result == "already_closed" ? "ok" : result});
    }
  }
  return traces;
}

/// What a trace records of a successful dequeue.
enum class Shows { values, count };

/// Answers each step in the trace's own words.
template <class Queue>
class Player {
 public:
  Player(Queue& queue, Shows shows) : queue_(queue), shows_(shows) {}

  void replay(const Trace& trace) {
    for (const Step& step : trace.steps) ASSERT_EQ(play(step), step.result) << "line " << step.line;
    std::ranges::sort(accepted_);
    std::ranges::sort(delivered_);
    EXPECT_EQ(delivered_, accepted_) << "line " << trace.steps.back().line;
  }

 private:
  std::string play(const Step& step) {
    const std::string& op = step.operation;
    if (op.starts_with("enqueue")) return enqueue(op, step.arguments);
    if (op.starts_with("dequeue")) return dequeue(op, step.arguments);
    if (op == "size") return std::to_string(queue_.size());
    if (op == "is_closed") return queue_.is_closed() ? "1" : "0";
    if (op != "close" && op != "cancel") return "unknown operation " + op;
    op == "close" ? queue_.close() : queue_.cancel();
    return "ok";
  }

  std::string enqueue(const std::string& op, const Ints& values) {
    const Status status =
        op == "enqueue" ? queue_.push(values.at(0), 0s) : queue_.push_many(values, 0s).status;
    if (status == Status::ok) accepted_.insert(accepted_.end(), values.begin(), values.end());
    return word_for(status);
  }

  std::string dequeue(const std::string& op, const Ints& arguments) {
    Ints out;
    std::string text = word_for(take(op, arguments, out));
    delivered_.insert(delivered_.end(), out.begin(), out.end());
    if (shows_ == Shows::count && text == "ok") out = {static_cast<int>(out.size())};
    for (const int number : out) text.append(" ").append(std::to_string(number));
    return text;
  }

  Status take(const std::string& op, const Ints& arguments, Ints& out) {
    if (op == "dequeue") {
      const Result<int> result = queue_.pop(0s);
      if (result) out.push_back(*result);
      return result.status();
    }
    const auto count = static_cast<std::size_t>(arguments.at(0));
    return op == "dequeue_many" ? queue_.pop_exactly(std::back_inserter(out), count, 0s).status
                                : queue_.pop_up_to(std::back_inserter(out), count, 0s).status;
  }

  static std::string word_for(Status status) {
    if (status == Status::timeout) return "blocks";
    return std::string(to_string(status == Status::cancelled ? Status::closed : status));
  }

  Queue& queue_;
  Shows shows_;
  Ints accepted_;
  Ints delivered_;
};

TEST(Traces, FifoQueueAnswersAsTensorFlowDid) {
  const std::vector<Trace> traces = read_traces("data/traces/fifo_traces.txt");
  EXPECT_EQ(traces.size(), 150U);
  for (const Trace& trace : traces) {
    FifoQueue<int> queue(static_cast<std::size_t>(trace.options.at(0)));
    Player(queue, Shows::values).replay(trace);
  }
}

TEST(Traces, ShuffleQueueAnswersAsTensorFlowDid) {
  const std::vector<Trace> traces = read_traces("data/traces/shuffle_traces.txt");
  EXPECT_EQ(traces.size(), 150U);
  for (const Trace& trace : traces) {
    for (const std::size_t shards : {1U, 4U}) {
      ShuffleQueue<int> queue({.capacity = static_cast<std::size_t>(trace.options.at(0)),
                               .min_after_dequeue = static_cast<std::size_t>(trace.options.at(1)),
                               .shards = shards});
      Player(queue, Shows::count).replay(trace);
    }
  }
}

}  // namespace
}  // namespace sluice::test
