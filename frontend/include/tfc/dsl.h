#pragma once

// The language that the standard library is written in. Programs include <tfc/tfc.h>, which adds that library.
//
// This folder has the frontend's public headers. They may include only each other and the runtime's public headers.
// Names in namespace `detail` serve the templates here and the script language, and are not for programs or libraries.

#include "tfc/complex.h"
#include "tfc/control_flow.h"
#include "tfc/creation.h"
#include "tfc/distributed.h"
#include "tfc/elementwise.h"
#include "tfc/format.h"
#include "tfc/indexing.h"
#include "tfc/jit.h"
#include "tfc/kernel.h"
#include "tfc/reductions.h"
#include "tfc/strict.h"
#include "tfc/transforms.h"
#include "tfc/variable.h"
#include "tfc/views.h"
