#pragma once

// All of tfc: the language and its standard library.

#include "tfc/aml.h"
#include "tfc/diagnose.h"
#include "tfc/dsl.h"
#include "tfc/export.h"
#include "tfc/files.h"
#include "tfc/interop.h"
#include "tfc/jagged.h"
#include "tfc/loss.h"
#include "tfc/module.h"
#include "tfc/nn.h"
#include "tfc/optim.h"
#include "tfc/ragged.h"
#include "tfc/random.h"
#include "tfc/script.h"
#include "tfc/sizes.h"
#include "tfc/sort.h"
