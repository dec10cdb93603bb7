#include "bindings/groups.h"
#include "frontend/script/session.h"
#include "tfc/jit.h"
#include "tfc/strict.h"

namespace tfc::script {
namespace {

const Binding system_functions[] = {
    {"default_device()", "The name of the device where new tensors go.", []() { return default_device().name(); }},
    {"set_default_device(name)", "Sends new tensors to auto, cpu, cuda, cuda:N, interp or sim.",
     [](const std::string& name) { set_default_device(Device(name)); }},
    {"default_float()", "The dtype that plain floats settle to, and that zeros, randn and their like give.",
     []() { return default_float(); }},
    {"set_default_float(dtype)", "Makes f32 or f64 the default float. Compiled functions are traced anew for each.",
     [](DType dtype) { set_default_float(dtype); }},
    {"synchronize(device: str | None=None)",
     "Waits for a device, by default the default one, and raises the error of any check that failed on it.",
     [](const Value& device) { synchronize(device.is_none() ? default_device() : Device(device.text())); }},
    {"thread_count()", "The threads that CPU kernels use.", []() { return thread_count(); }},
    {"set_thread_count(count)", "Sets the threads that CPU kernels use.", [](int count) { set_thread_count(count); }},
    {"set_deterministic(on)", "Makes float scans and scatters on a GPU repeatable.",
     [](bool on) { set_deterministic(on); }},
    {"set_tuning(on)", "Makes first calls time a few schedules for each kernel, and keep the fastest on disk.",
     [](bool on) { set_tuning(on); }},
    {"set_strict(on)", "Makes warnings errors.", [](bool on) { set_strict(on); }},
    {"set_warning_handler(handler: Function | None)",
     "Sends the text of each warning to a function, or with None to the error stream.",
     [](const Value& handler) {
       if (!handler.is_none() && !handler.is_callable()) handler.mismatch("a function or None");
       Session::send_warnings_to(handler);
     }},
};

}  // namespace

void add_system(Library& library) { library.add("system", system_functions); }

}  // namespace tfc::script
