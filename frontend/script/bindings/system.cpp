#include "frontend/script/bindings/groups.h"
#include "frontend/script/session.h"
#include "tfc/jit.h"
#include "tfc/strict.h"

namespace tfc::script {
namespace {

const Binding system_functions[] = {
    {"default_device()", "The name of the device where new tensors go.",
     [](Args) -> Value { return default_device().name(); }},
    {"set_default_device(name)", "Sends new tensors to auto, cpu, cuda, cuda:N, interp or sim.",
     [](Args a) -> Value {
       set_default_device(Device(a[0].text()));
       return {};
     }},
    {"synchronize()", "Waits for the default device, and raises the error of any check that failed on it.",
     [](Args) -> Value {
       synchronize();
       return {};
     }},
    {"thread_count()", "The threads that CPU kernels use.", [](Args) -> Value { return thread_count(); }},
    {"set_thread_count(count)", "Sets the threads that CPU kernels use.",
     [](Args a) -> Value {
       set_thread_count(a[0].small_integer());
       return {};
     }},
    {"set_deterministic(on)", "Makes float scans and scatters on a GPU repeatable.",
     [](Args a) -> Value {
       set_deterministic(a[0].truth());
       return {};
     }},
    {"set_tuning(on)", "Makes first calls time a few schedules for each kernel, and keep the fastest on disk.",
     [](Args a) -> Value {
       set_tuning(a[0].truth());
       return {};
     }},
    {"set_strict(on)", "Makes warnings errors.",
     [](Args a) -> Value {
       set_strict(a[0].truth());
       return {};
     }},
    {"set_warning_handler(handler)", "Sends the text of each warning to a function, or with None to the error stream.",
     [](Args a) -> Value {
       if (!a[0].is_none() && !a[0].is_callable()) a[0].mismatch("a function or None");
       Session::send_warnings_to(a[0]);
       return {};
     }},
};

}  // namespace

void add_system(Library& library) { library.add("system", system_functions); }

}  // namespace tfc::script
