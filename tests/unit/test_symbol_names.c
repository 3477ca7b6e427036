#include "base/cleanup.h"
#include "symbols/names/cython_name.h"
#include "symbols/names/demangle.h"
#include "symbols/names/readable.h"
#include "symbols/stubs.h"
#include "unit.h"

static void assert_demangles(const char *symbol, const char *expected)
{
    cleanup(buffer_deinit) struct buffer name = {0};
    demangle(symbol, &name);
    assert_string_equal(buffer_str(&name).data, expected);
}

TEST(cxx_names_lose_parameters_tags_and_suffixes)
{
    assert_demangles("_ZN3geo4GridIdE3runB5cxx11Ed.cold", "geo::Grid<double>::run");
    assert_demangles("_ZNSt6thread4joinEv@@GLIBCXX_3.4.11", "std::thread::join");
    assert_demangles("_ZN12_GLOBAL__N_14workEi.isra.0", "(anonymous namespace)::work");
    assert_demangles("plain.lto_priv.0", "plain");
}

TEST(names_that_compilers_make_up)
{
    static const struct {
        const char *symbol, *name;
        bool is_wrapper;
    } cases[] = {
        {"CPyDef_semanal___SemanticAnalyzer___accept", "semanal.SemanticAnalyzer.accept", false},
        {"CPyPy_nodes___Var_____init__", "nodes.Var.__init__", true},
        {"CPyDef_nodes___Var____check", "nodes.Var._check", false},
        {"CPyDef___top_level__", "__top_level__", false},
        {"CPyDef_a___3_b", "a___b", false},
        {"__heat_grid_MOD_step", "heat_grid::step", false},
        {"_QMgridPstep", "grid::step", false},
        {"solve.omp_outlined_debug__", "solve", false},
        {".omp_outlined..3", "[OpenMP region]", false},
        {"__gufunc__._ZN13_3cdynamic_3e36__numba_parfor_gufunc_0x7f", "[parallel loop]", true},
        {"__Pyx_MOD_long", NULL, false},
        {"CPyDef_", NULL, false},
    };
    cleanup(buffer_deinit) struct buffer name = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        bool is_wrapper;
        assert_int_equal(readable_name(cases[i].symbol, &name, &is_wrapper), cases[i].name != NULL);
        if (cases[i].name) {
            assert_string_equal(buffer_str(&name).data, cases[i].name);
            assert_int_equal(is_wrapper, cases[i].is_wrapper);
        }
    }
}

TEST(rust_names_of_both_schemes)
{
    assert_demangles("_ZN4demo6parser4feed17h0123456789abcdefE.llvm.42", "demo::parser::feed");
    assert_demangles("_ZN42_$LT$demo..Grid$u20$as$u20$demo..Shape$GT$4area17h0123456789abcdefE",
                     "<demo::Grid as demo::Shape>::area");
    assert_demangles("_RNvNtCs1234_4demo6parser4feed", "demo::parser::feed");
}

TEST(a_name_that_is_invalid_or_explodes_stays_as_it_is)
{
    assert_demangles("_ZN3geo", "_ZN3geo");
    assert_demangles("_Realloc", "_Realloc");

    /* Each argument is a pair of the one before. */
    cleanup(buffer_deinit) struct buffer bomb = {0};
    buffer_printf(&bomb, "_Z1fI1PIiiE");
    for (const char *digit = "123456789ABCDEFGHIJ"; *digit; digit++)
        buffer_printf(&bomb, "S0_IS%c_S%c_E", *digit, *digit);
    buffer_printf(&bomb, "Evv");
    assert_demangles(buffer_str(&bomb).data, buffer_str(&bomb).data);
}

/* The name is NULL for support code. */
static const struct {
    const char *symbol, *name;
    unsigned wrapping;
} cython_cases[] = {
    {"__pyx_f_3pkg_4fast_helper", "pkg.fast.helper", 0},
    {"__pyx_pw_3pkg_4fast_1run", "pkg.fast.run", 2},
    {"__pyx_pf_3pkg_4fast_run", "pkg.fast.run", 1},
    {"__pyx_pf_3pkg_4fast_3run_inner", "pkg.fast.run.inner", 1},
    {"__pyx_pf_3pkg_4fast_4load_data", "pkg.fast.load_data", 1},
    {"__pyx_pw_3pkg_4fast_5solve_2d", "pkg.fast.solve_2d", 2},
    {"__pyx_pw_3pkg_4fast_4Grid_1__cinit__", "pkg.fast.Grid.__cinit__", 2},
    {"__pyx_pw_3pkg_4fast_7walk", "pkg.fast.walk", 2},
    {"__pyx_gb_3pkg_4fast_8generator", "pkg.fast.walk", 0},
    {"__pyx_gb_3pkg_4fast_3run_4generator1", "pkg.fast.run.genexpr", 0},
    {"__pyx_fuse_0_1__pyx_f_3pkg_4fast_mix", "pkg.fast.mix", 0},
    {"__pyx_pf_3pkg_4fast_16__pyx_fuse_0__pyx_f_3pkg_4fast_mix", "pkg.fast.mix", 1},
    {"__pyx_getprop_3pkg_4fast_4Grid_area", "pkg.fast.Grid.area.__get__", 3},
    {"__pyx_tp_dealloc_3pkg_4fast_Grid", "pkg.fast.Grid.__dealloc__", 3},
    {"__pyx_pw_3pkg_4fast_5lower_1go", "pkg.fast.lower.go", 2},
    {"__pyx_pf_3pkg_4fast_5lower_go", "pkg.fast.lower.go", 1},
    {"__pyx_pf_3pkg_4fast_5lower_2run", "pkg.fast.lower.run", 1},
    {"__pyx_pw_3pkg_4fast_5apply_1d", "pkg.fast.apply_1d", 2},
    {"__pyx_Upw_1m_18gre_lob05b", "m.größe", 2},
    {"__pyx_Upw_1m_18gre_99999999999", NULL, 0},
    {"__pyx_pymod_exec_fast", "fast.<module>", 0},
    {"__pyx_array___pyx_pf_15View_dot_MemoryView_5array_4__len__", "View.MemoryView.array.__len__",
     1},
    {"__pyx_memoryview_slice_memviewslice", NULL, 0},
    {"__pyx_tp_new_memoryview", NULL, 0},
    {"__pyx_pf_99999999999999999999999x_", NULL, 0},
    {"__Pyx_PyObject_Call", NULL, 0},
};

TEST(cython_names)
{
    cleanup(symbol_table_deinit) struct symbol_table table = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cython_cases); i++)
        symbol_table_add(&table, 16 * i, 16, cython_cases[i].symbol, false);
    cleanup(cython_names_deinit) struct cython_names names;
    cython_names_init(&names, "/srv/pkg/fast.cpython-313-x86_64-linux-gnu.so", &table);

    cleanup(buffer_deinit) struct buffer name = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cython_cases); i++) {
        unsigned wrapping;
        bool is_from_source = cython_demangle(&names, cython_cases[i].symbol, &name, &wrapping);
        assert_int_equal(is_from_source, cython_cases[i].name != NULL);
        if (is_from_source) {
            assert_string_equal(buffer_str(&name).data, cython_cases[i].name);
            assert_int_equal(wrapping, cython_cases[i].wrapping);
        }
    }
}

TEST(a_body_is_named_only_after_a_sole_function_that_only_jumps_to_it)
{
    char code[] = "\xe9\xfb\x00\x00\x00"      /* 0: jmp 0x100 */
                  "\xe9\xf6\x01\x00\x00"      /* 5: jmp 0x200 */
                  "\xe9\xf1\x01\x00\x00"      /* 10: jmp 0x200 */
                  "\x90\xe9\xeb\x02\x00\x00"; /* 15: nop; jmp 0x300 */
    GElf_Phdr segment = {.p_type = PT_LOAD, .p_filesz = sizeof code};
    struct elf_file file = {.image = code, .size = sizeof code, .header.e_machine = EM_X86_64};
    file.segments.data = &segment;
    file.segments.size = 1;
    cleanup(symbol_table_deinit) struct symbol_table table = {0};
    symbol_table_add(&table, 0, 5, "clock_gettime", true);
    symbol_table_add(&table, 5, 5, "one", true);
    symbol_table_add(&table, 10, 5, "another", true);
    symbol_table_add(&table, 15, 6, "busy", true);

    assert_string_equal(stub_jumping_to(&file, &table, 0x100), "clock_gettime");
    assert_null(stub_jumping_to(&file, &table, 0x200));
    assert_null(stub_jumping_to(&file, &table, 0x300));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_names_lose_parameters_tags_and_suffixes),
        cmocka_unit_test(names_that_compilers_make_up),
        cmocka_unit_test(rust_names_of_both_schemes),
        cmocka_unit_test(a_name_that_is_invalid_or_explodes_stays_as_it_is),
        cmocka_unit_test(cython_names),
        cmocka_unit_test(a_body_is_named_only_after_a_sole_function_that_only_jumps_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
