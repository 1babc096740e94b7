#include "compiler/driver/Progress.h"

#include <iostream>
#include <unistd.h>

namespace tenon {

constexpr const char *eraseLine = "\r\033[K";

void StatusLine::show(const std::string &text) {
  int seconds = int(secondsSince(start));
  if (seconds < 2 || !isatty(STDERR_FILENO))
    return;
  std::cerr << eraseLine + text + " (" + std::to_string(seconds) + " s)";
  shown = true;
}

void StatusLine::clear() {
  if (shown)
    std::cerr << eraseLine;
  shown = false;
}

Progress::Progress() {
  if (!isatty(STDERR_FILENO))
    return;
  ticker = std::async(std::launch::async, [this, done = finished.get_future()] {
    while (done.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) {
      std::lock_guard lock(mutex);
      line.show(text);
    }
  });
}

void Progress::interrupt(const std::function<void()> &print) {
  std::lock_guard lock(mutex);
  line.clear();
  print();
}

void Progress::set(std::string status) {
  std::lock_guard lock(mutex);
  text = std::move(status);
}

} // namespace tenon
