#pragma once

// The field numbers of tf.train.Example and tf.train.SequenceExample:
//
//   Example  { Features features = 1 }
//   Features { repeated Entry feature = 1 }        on the wire, a map is a list of entries
//   Entry    { string key = 1; Feature value = 2 }
//   Feature  { oneof { BytesList = 1; FloatList = 2; Int64List = 3 } }
//   ...List  { repeated value = 1 }                numbers may be packed, unpacked or both
//
//   SequenceExample { Features context = 1; FeatureLists feature_lists = 2 }
//   FeatureLists    { repeated Entry feature_list = 1 }      the value of these is a FeatureList
//   FeatureList     { repeated Feature feature = 1 }

#include <protozero/types.hpp>

namespace sluice::detail::field {

inline constexpr protozero::pbf_tag_type kFeatures = 1;
inline constexpr protozero::pbf_tag_type kEntry = 1;
inline constexpr protozero::pbf_tag_type kKey = 1;
inline constexpr protozero::pbf_tag_type kEntryValue = 2;
inline constexpr protozero::pbf_tag_type kBytesList = 1;
inline constexpr protozero::pbf_tag_type kFloatList = 2;
inline constexpr protozero::pbf_tag_type kInt64List = 3;
inline constexpr protozero::pbf_tag_type kValue = 1;
inline constexpr protozero::pbf_tag_type kFeatureLists = 2;
inline constexpr protozero::pbf_tag_type kStep = 1;

}  // namespace sluice::detail::field
