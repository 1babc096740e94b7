#include "compiler/support/Places.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace tenon {

SmallVector<std::string> placesOf(Location location) {
  SmallVector<std::string> places;
  llvm::StringSet<> files;
  location->walk([&](Location part) {
    auto place = dyn_cast<FileLineColRange>(part);
    if (place && files.insert(place.getFilename()).second)
      places.push_back(place.getStartLine() == 0
                           ? place.getFilename().str()
                           : llvm::formatv("{0}:{1}:{2}", place.getFilename().getValue(),
                                           place.getStartLine(), place.getStartColumn()));
    return WalkResult::advance();
  });
  return places;
}

std::string shortPlaceOf(Location location) {
  SmallVector<std::string> places = placesOf(location);
  // A model that is no file, such as `<string>`, is of less help than the source that it is from.
  if (places.size() > 1 && places.front().starts_with('<'))
    places.erase(places.begin());
  return places.empty() ? "" : llvm::sys::path::filename(places.front()).str();
}

std::string describeOp(Operation *op) {
  std::string name = op->getName().getStringRef().str();
  std::string place = shortPlaceOf(op->getLoc());
  return place.empty() ? name : name + " at " + place;
}

} // namespace tenon
