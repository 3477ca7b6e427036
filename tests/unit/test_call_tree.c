#include "analysis/totals/call_tree.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "unit.h"

enum {
    KEY_COUNT = 128 /* keys are letters */
};

static void add(struct call_tree *tree, const char *stack, uint64_t ns)
{
    node_id node = 0;
    for (; *stack; stack++)
        node = call_tree_child(tree, node, (uint32_t)*stack);
    call_tree_node(tree, node)->self += ns;
}

static void make_example(struct call_tree *tree)
{
    call_tree_init(tree);
    add(tree, "ab", 1);
    add(tree, "acdcdb", 2);
    add(tree, "acb", 4);
    add(tree, "az", 0);
    call_tree_finish(tree, ORDER_BY_TOTAL);
}

/* Each node is written as KEY TOTAL ( CHILDREN ). */
static void assert_tree(struct call_tree *tree, enum child_order order, const char *expected)
{
    call_tree_finish(tree, order);
    cleanup(buffer_deinit) struct buffer text = {0};
    for (struct call_walk walk = {.tree = tree}; call_walk_next(&walk);) {
        const struct call_node *node = call_tree_node(tree, walk.node);
        if (!walk.leaving)
            buffer_printf(&text, "%c%d", (char)node->key, (int)node->total);
        if (node->first_child)
            buffer_put_u8(&text, walk.leaving ? ')' : '(');
    }
    assert_string_equal(buffer_str(&text).data, expected);
}

TEST(orders_children_and_drops_the_empty)
{
    cleanup(call_tree_deinit) struct call_tree tree = {0};
    make_example(&tree);
    assert_tree(&tree, ORDER_BY_TOTAL, "a7(c6(b4d2(c2(d2(b2))))b1)");
    assert_tree(&tree, ORDER_BY_KEY, "a7(b1c6(b4d2(c2(d2(b2)))))");
}

TEST(an_empty_tree_has_no_walk)
{
    cleanup(call_tree_deinit) struct call_tree tree = {0};
    call_tree_init(&tree);
    assert_tree(&tree, ORDER_BY_KEY, "");
}

TEST(counts_a_recursion_once)
{
    cleanup(call_tree_deinit) struct call_tree tree = {0};
    make_example(&tree);
    auto_free struct key_amounts *times = call_tree_amounts(&tree, KEY_COUNT);
    assert_int_equal(times['c'].total, 6);
    assert_int_equal(times['d'].total, 2);
    assert_int_equal(times['b'].total, 7);
    assert_int_equal(times['b'].self, 7);
}

TEST(regroups_and_drops)
{
    cleanup(call_tree_deinit) struct call_tree tree = {0};
    cleanup(call_tree_deinit) struct call_tree out = {0};
    make_example(&tree);
    call_tree_regroup(&tree, (uint32_t[KEY_COUNT]){['a'] = 'a', ['b'] = 'x', ['d'] = 'x'}, &out);
    assert_tree(&out, ORDER_BY_KEY, "a7(x7(x2(x2)))");
}

TEST(inverts_from_the_outermost_call)
{
    cleanup(call_tree_deinit) struct call_tree tree = {0};
    cleanup(call_tree_deinit) struct call_tree out = {0};
    make_example(&tree);
    call_tree_invert(&tree, (bool[KEY_COUNT]){['b'] = true, ['d'] = true}, KEY_COUNT, 3, &out);
    assert_tree(&out, ORDER_BY_KEY, "b7(a1c4(a4)d2(c2))d2(c2(a2))");
}

TEST(shortens_only_what_a_gap_would_shorten)
{
    cleanup(call_tree_deinit) struct call_tree tree = {0};
    cleanup(call_tree_deinit) struct call_tree out = {0};
    call_tree_init(&tree);
    add(&tree, "a", 1);
    add(&tree, "abcde", 2);
    add(&tree, "abcdef", 4);
    call_tree_shorten(&tree, 2, '_', &out);
    assert_tree(&out, ORDER_BY_KEY, "a7(b6(_4(e4(f4))c2(d2(e2))))");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_children_and_drops_the_empty),
        cmocka_unit_test(an_empty_tree_has_no_walk),
        cmocka_unit_test(counts_a_recursion_once),
        cmocka_unit_test(regroups_and_drops),
        cmocka_unit_test(inverts_from_the_outermost_call),
        cmocka_unit_test(shortens_only_what_a_gap_would_shorten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
