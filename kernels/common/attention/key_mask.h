// Which keys each query of a sequence, or of a block of one, sees.
#pragma once

#include "kernels/view.h"

namespace lumat {

// Query i sees key j if i + lag <= j <= i + lead.
struct KeyMask {
  static constexpr Index kNoLimit = Index{1} << 52;

  Index queries;
  Index keys;
  Index lead = kNoLimit;
  Index lag = -kNoLimit;

  // Each gives the first of a range, or its end.
  LUMAT_ANY_DEVICE Index first_key(Index query) const { return within(query + lag, keys); }
  LUMAT_ANY_DEVICE Index end_of_keys(Index query) const { return within(query + lead + 1, keys); }
  LUMAT_ANY_DEVICE Index first_query(Index key) const { return within(key - lead, queries); }
  LUMAT_ANY_DEVICE Index end_of_queries(Index key) const { return within(key - lag + 1, queries); }

  // As much of that block as there is, without the last keys if none of its queries sees them.
  LUMAT_ANY_DEVICE KeyMask block(Index query, Index key, Index most_queries,
                                 Index most_keys) const {
    const Index count = within(queries - query, most_queries);
    return {count, within(end_of_keys(query + count - 1) - key, most_keys), lead + query - key,
            lag + query - key};
  }

 private:
  LUMAT_ANY_DEVICE static Index within(Index x, Index most) {
    return x < 0 ? 0 : (x > most ? most : x);
  }
};

}  // namespace lumat
