#include "compiler/schedule/staged_tile.h"

#include <algorithm>

namespace tfc::compiler {

using namespace ir;

StagedTile::StagedTile(ElementEmitter& emitter, const Cluster& cluster, const AccessPattern& pattern, int64_t length)
    : e_(emitter), cluster_(cluster), length_(length) {
  for (const MemoryAccess& access : pattern.accesses) {
    auto& buffers = access.is_store ? outputs_ : inputs_;
    if (!access.is_dense || buffers.contains(access.buffer)) continue;
    buffers[access.buffer] = e_.new_buffer(Op::group_buffer, e_.graph.dtype(access.buffer), length);
    vector_ = std::max(vector_, widest_access_bytes / std::max(access.element_bytes, 2));
  }
}

double StagedTile::bytes_per_element(const AccessPattern& pattern) {
  double bytes = 0;
  for (const MemoryAccess& access : pattern.accesses) bytes += access.is_dense ? access.element_bytes : 0;
  return bytes;
}

void StagedTile::each_vector(FunctionRef<void(const Points&)> body) {
  const int threads = e_.kernel().group_size;
  const auto unroll = static_cast<int>(ceil_div(length_, int64_t{threads} * vector_).constant());
  sweep(e_, {cluster_.rows * cluster_.columns, first_, length_, e_.thread(), threads, vector_, unroll}, body);
}

void StagedTile::load(const Size& first) {
  first_ = first;
  each_vector([&](const Points& points) {
    Values loaded;
    for (const auto& [v, tile] : inputs_)
      for (const Point& point : points) loaded.push_back(e_.load(e_.tensor(v), point.index, point.mask));
    auto next = loaded.begin();
    for (const auto& [v, tile] : inputs_)
      for (const Point& point : points) e_.store(tile, {point.index - first_, point.mask}, *next++);
  });
  e_.barrier();
}

void StagedTile::provide(const Points& points, const Sizes& places) {
  for (const auto& [v, tile] : inputs_)
    for (size_t i = 0; i < points.size(); ++i) e_.provide(v, points[i].index, e_.load(tile, places[i], points[i].mask));
}

void StagedTile::emit_items(const Points& points, const Sizes& places, int phase) {
  for (const ItemStore& store : compute_items(e_, cluster_, points, Item::Level::element, phase)) {
    if (const auto tile = outputs_.find(store.tensor); tile != outputs_.end()) {
      e_.store(tile->second, {places[store.point], store.at.mask}, store.value);
    } else {
      write(e_, store);
    }
  }
}

void StagedTile::store() {
  e_.barrier();
  each_vector([&](const Points& points) {
    for (const auto& [v, tile] : outputs_) {
      Values held;
      for (const Point& point : points) held.push_back(e_.load(tile, point.index - first_, point.mask));
      for (size_t i = 0; i < points.size(); ++i) e_.store(e_.tensor(v), points[i], held[i]);
    }
  });
}

}  // namespace tfc::compiler
