// HTK's feature files: a header of 12 bytes, and a row for each frame.
#pragma once

#include "matrix/io/common.h"

namespace lumat::io {

struct HtkFeatures {
  Matrix frames;
  std::string kind = "USER";  // such as MFCC_E_D_A
  double period = 0.01;       // the seconds from one frame to the next
};

HtkFeatures load_htk(const std::string& path, WantedDType wanted);
void save_htk(const std::string& path, const HtkFeatures& features);

}  // namespace lumat::io
