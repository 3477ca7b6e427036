#include "symbols/dwarf/scope_name.h"

#include <dwarf.h>

#include "base/text/text.h"

enum {
    NESTING_LIMIT = 32,
    REFERENCE_LIMIT = 8,
};

bool dwarf_unit_has_scopes(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
           language == DW_LANG_Rust;
}

/* It is the declaration that lies inside the scopes. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    Dwarf_Attribute attribute;
    for (int i = 0; i < REFERENCE_LIMIT; i++) {
        Dwarf_Die next;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
             !dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &next))
            break;
        die = next;
    }
    return die;
}

/* DIEs have no link to their parent, but each lies before its children, and they before the next.
 */
static bool step_towards(Dwarf_Die *die, Dwarf_Off target)
{
    Dwarf_Die next;
    if (dwarf_child(die, &next) != 0 || dwarf_dieoffset(&next) > target)
        return false;
    do
        *die = next;
    while (dwarf_siblingof(die, &next) == 0 && dwarf_dieoffset(&next) <= target);
    return true;
}

static void put_own_name(Dwarf_Die *die, struct buffer *name)
{
    const char *own = dwarf_diename(die);
    int line;
    if (own && *own != '<') /* gcc calls every closure <lambda(PARAMETERS)> */
        text_put(name, own);
    else if (dwarf_tag(die) == DW_TAG_namespace)
        text_put(name, "(anonymous namespace)");
    else if (dwarf_decl_line(die, &line) == 0)
        buffer_printf(name, "{unnamed type at line %d}", line);
    else
        text_put(name, "{unnamed type}");
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by NESTING_LIMIT */
static void put_name(Dwarf_Die *function, struct buffer *name, int *budget)
{
    Dwarf_Die declaration = declaration_of(*function), scope;
    Dwarf_Off target = dwarf_dieoffset(&declaration);
    size_t start = name->size;
    bool found = dwarf_diecu(&declaration, &scope, NULL, NULL);
    while (found && --*budget > 0 && step_towards(&scope, target) &&
           dwarf_dieoffset(&scope) != target) {
        if (dwarf_tag(&scope) == DW_TAG_lexical_block)
            continue;
        if (dwarf_tag(&scope) == DW_TAG_subprogram) { /* its definition may lie outside its class */
            name->size = start;
            put_name(&scope, name, budget);
        } else {
            put_own_name(&scope, name);
        }
        text_put(name, "::");
    }
    put_own_name(&declaration, name);
}

void dwarf_put_qualified_name(Dwarf_Die *function, struct buffer *name)
{
    put_name(function, name, &(int){NESTING_LIMIT});
}
