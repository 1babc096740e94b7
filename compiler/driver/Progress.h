// A line of progress on standard error, shown only on a terminal.
#pragma once

#include <chrono>
#include <future>
#include <string>

namespace tenon {

using Clock = std::chrono::steady_clock;

inline double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

class StatusLine {
public:
  ~StatusLine() { clear(); }
  /// Replaces the line, and adds the time so far. Does nothing for the first two seconds.
  void show(const std::string &text);
  void clear();

private:
  Clock::time_point start = Clock::now();
  bool shown = false;
};

/// Keeps a status line up to date while its owner is busy.
class Progress {
public:
  Progress();
  ~Progress() { finished.set_value(); }
  void set(std::string status);
  /// Calls `print` while no line is shown.
  void interrupt(const std::function<void()> &print);

private:
  std::mutex mutex;
  StatusLine line;
  std::string text;
  std::promise<void> finished;
  std::future<void> ticker;
};

} // namespace tenon
