#include "compiler/support/Limits.h"
#include "compiler/support/bytecode/Bytecode.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/Encoding.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::bytecode {

InFlightDiagnostic Cursor::emitError(const Twine &message) const {
  InFlightDiagnostic error =
      mlir::emitError(file.place, "the bytecode is damaged or not supported: ") << message;
  if (!std::exchange(file.ok, false))
    error.abandon();
  return error;
}

bool Cursor::require(bool holds, const Twine &problem) {
  if (!holds && ok())
    emitError(problem);
  return ok();
}

StringRef Cursor::take(uint64_t size) {
  if (!require(size <= rest.size(), "it ends too early"))
    return {};
  return std::exchange(rest, rest.drop_front(size)).take_front(size);
}

uint8_t Cursor::byte() {
  StringRef one = take(1);
  return one.empty() ? 0 : one[0];
}

/// The first byte has a low zero for each byte that follows.
uint64_t Cursor::number() {
  uint8_t first = byte();
  int more = llvm::countr_zero(first);
  uint64_t high = 0;
  llvm::copy(take(more), reinterpret_cast<char *>(&high));
  return more == 8 ? high : high << (7 - more) | first >> (more + 1);
}

int64_t Cursor::integer() {
  auto [magnitude, isNegative] = flagged();
  return int64_t(isNegative ? ~magnitude : magnitude);
}

std::pair<uint64_t, bool> Cursor::flagged() {
  uint64_t value = number();
  return {value >> 1, value & 1};
}

uint64_t Cursor::countOf(uint64_t claimed) {
  return require(claimed <= rest.size(), "a list is longer than the bytes that hold it") ? claimed
                                                                                         : 0;
}

APInt Cursor::bits(unsigned width) {
  require(width <= 64, "a number has more than 64 bits");
  return APInt(64, width <= 8 ? byte() : integer()).zextOrTrunc(width);
}

APFloat Cursor::real(const llvm::fltSemantics &format) {
  return {format, bits(APFloat::getSizeInBits(format))};
}

std::pair<uint8_t, StringRef> Cursor::section() {
  constexpr uint8_t isAligned = 0x80;
  uint8_t kind = byte();
  uint64_t size = number();
  if (kind & isAligned)
    if (uint64_t alignment = number();
        require(llvm::isPowerOf2_64(alignment), "an alignment is no power of 2"))
      take((file.bytes.data() - rest.data()) & (alignment - 1));
  return {kind & ~isAligned, take(size)};
}

StringRef Cursor::stringAt(uint64_t index) {
  StringRef *text = find(file.strings, index);
  return text ? *text : "";
}

template <class T>
T Cursor::resolve(File::Entry<T> *entry) {
  constexpr bool isType = std::same_as<T, Type>;
  if (!entry || entry->value)
    return entry ? entry->value : T();
  require(!std::exchange(entry->isBegun, true), "a type or attribute contains itself");
  llvm::SaveAndRestore deeper(file.entryDepth, file.entryDepth + 1);
  if (!require(file.entryDepth <= maxAttributeDepth,
               "a type, attribute or location nests more than " + Twine(maxAttributeDepth) +
                   " deep, which is the limit"))
    return {};

  Cursor inner(file, entry->bytes);
  T value;
  const Encoding *encoding = entry->dialect == "builtin" ? &builtinEncoding : nullptr;
  for (const Encoding &other : file.encodings)
    encoding = other.dialect == entry->dialect ? &other : encoding;
  if (entry->isText) {
    StringRef text = inner.takeRest().split('\0').first;
    if (failed(verifyTextLimits(text, StringAttr::get(context, "bytecode"))))
      file.ok = false;
    else if constexpr (isType)
      value = parseType(text, context);
    else
      value = parseAttribute(text, context);
  } else if (encoding) {
    if constexpr (isType)
      value = encoding->type(inner, inner.number());
    else
      value = encoding->attribute(inner, inner.number());
  } else if (Dialect *dialect = context->getOrLoadDialect(entry->dialect)) {
    if (const auto *own = dialect->getRegisteredInterface<BytecodeDialectInterface>()) {
      if constexpr (isType)
        value = own->readType(inner);
      else
        value = own->readAttribute(inner);
    }
  }
  require(value && !inner.hasMore(),
          (isType ? "a type of " : "an attribute of ") + entry->dialect + " is unknown");
  return entry->value = ok() ? value : T();
}

Type Cursor::typeAt(uint64_t index) {
  Type value = resolve(find(file.types, index));
  return value ? value : Float32Type::get(context);
}

Attribute Cursor::attributeAt(uint64_t index) {
  Attribute value = resolve(find(file.attributes, index));
  return value ? value : UnitAttr::get(context);
}

Location Cursor::location() {
  auto place = dyn_cast<LocationAttr>(attribute());
  return require(place != nullptr, "a location is none") ? Location(place) : file.place;
}

DenseResourceElementsHandle Cursor::resource() {
  DenseResourceElementsHandle *handle = find(file.resources, number());
  return handle ? *handle
                : DenseResourceElementsHandle::getManagerInterface(context).insert("none");
}

LogicalResult Cursor::readOptionalAttribute(Attribute &to) {
  auto [index, isPresent] = flagged();
  return give(to, isPresent ? attributeAt(index) : to);
}

/// MLIR reserves a list's claimed length, and its other numbers are small.
LogicalResult Cursor::readVarInt(uint64_t &to) {
  uint64_t value = number();
  return give(to, value <= UINT16_MAX ? value : countOf(value));
}

LogicalResult Cursor::readBlob(ArrayRef<char> &to) {
  StringRef bytes = blob();
  return give(to, ArrayRef(bytes.data(), bytes.size()));
}

} // namespace tenon::bytecode
