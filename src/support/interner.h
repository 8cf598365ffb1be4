// Keeps one copy of each distinct node, for as long as something refers to it.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <unordered_set>

#include "support/fork_safe_mutex.h"

namespace tenon {

// A node has an integer `references`, which only this class touches. `Traits` hashes and compares.
template <typename Node, typename Traits>
class Interner {
  using Nodes = std::unordered_set<Node, Traits, Traits>;

 public:
  // The one copy, with a reference that is the caller's. `adopt` is called on a new node before any
  // other thread can find it.
  const Node* intern(Node node, const auto& adopt) {
    const std::scoped_lock lock(mutex_);
    const auto [kept, is_new] = nodes_.insert(std::move(node));
    if (is_new) adopt(*kept);
    retain(*kept);
    return &*kept;
  }

  static void retain(const Node& node) { count(node).fetch_add(1, std::memory_order_relaxed); }

  // Hands over the node if that was its last reference. Only then is the lock taken, so that no
  // other thread finds a node that is going.
  typename Nodes::node_type release(const Node& node) {
    for (uint64_t seen = count(node).load(std::memory_order_relaxed); seen > 1;) {
      if (count(node).compare_exchange_weak(seen, seen - 1, std::memory_order_release)) return {};
    }
    const std::scoped_lock lock(mutex_);
    if (count(node).fetch_sub(1, std::memory_order_acq_rel) > 1) return {};
    return nodes_.extract(node);
  }

 private:
  static std::atomic_ref<uint64_t> count(const Node& node) {
    return std::atomic_ref(node.references);
  }

  ForkSafeMutex<Node> mutex_;
  Nodes nodes_;
};

}  // namespace tenon
