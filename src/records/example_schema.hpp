#pragma once

// The field numbers of tf.train.Example:
//
//   Example  { Features features = 1 }
//   Features { repeated Entry feature = 1 }        on the wire, a map is a list of entries
//   Entry    { string key = 1; Feature value = 2 }
//   Feature  { oneof { BytesList = 1; FloatList = 2; Int64List = 3 } }
//   ...List  { repeated value = 1 }                numbers may be packed, unpacked or both

#include <protozero/types.hpp>

namespace sluice::detail::field {

inline constexpr protozero::pbf_tag_type kFeatures = 1;
inline constexpr protozero::pbf_tag_type kEntry = 1;
inline constexpr protozero::pbf_tag_type kKey = 1;
inline constexpr protozero::pbf_tag_type kFeature = 2;
inline constexpr protozero::pbf_tag_type kBytesList = 1;
inline constexpr protozero::pbf_tag_type kFloatList = 2;
inline constexpr protozero::pbf_tag_type kInt64List = 3;
inline constexpr protozero::pbf_tag_type kValue = 1;

}  // namespace sluice::detail::field
