// A pybind11 module: a function that calls back into Python, and methods of the same name.
#include <pybind11/pybind11.h>

struct Counter {
    int count = 0;
    int advance() { return ++count; }
};

struct Clock {
    void advance() {}
    static void reset() {}
};

PYBIND11_MODULE(bound, module)
{
    module.def("call", [](const pybind11::function &function) { return function(); });
    pybind11::class_<Counter>(module, "Counter")
        .def(pybind11::init<>())
        .def("advance", &Counter::advance);
    pybind11::class_<Clock>(module, "Clock")
        .def(pybind11::init<>())
        .def("advance", &Clock::advance)
        .def_static("reset", &Clock::reset);
}
