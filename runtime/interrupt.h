#pragma once

namespace tfc::rt {

/// Makes every running Plan and script stop with an error at its next loop round, until cleared. Safe in a signal
/// handler.
void set_interrupted(bool interrupted);
void throw_if_interrupted();

}  // namespace tfc::rt
