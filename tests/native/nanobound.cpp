// A nanobind module: a function that calls back into Python, and methods of the same name.
#include <nanobind/nanobind.h>

struct Counter {
    int count = 0;
    int advance() { return ++count; }
};

struct Clock {
    void advance() {}
};

NB_MODULE(nanobound, module)
{
    module.def("call", [](const nanobind::callable &function) { return function(); });
    nanobind::class_<Counter>(module, "Counter")
        .def(nanobind::init<>())
        .def("advance", &Counter::advance);
    nanobind::class_<Clock>(module, "Clock").def(nanobind::init<>()).def("advance", &Clock::advance);
}
