/* Follows a pickle's stack machine, with records in place of Python's objects. */
#include "opcode.h"

#include "modelfs/model/tensor.h"

#include <string.h>

enum { NEWTRUE = 0x88, MAX_NAME_BYTES = 256 };

/* A value on the stack. If it came from the memo, `span` is not the value's own. */
typedef struct {
    MfsPickleValue *value;
    MfsPickleSpan span;
} Operand;

typedef struct {
    guint height; /* of the stack */
    uint32_t offset;
} Mark;

typedef struct {
    MfsPickle *pickle;
    GArray *stack; /* Operand */
    GArray *marks;
    GHashTable *memo;
    /* The present opcode. */
    MfsPickleOpcode opcode;
    MfsPickleSpan span; /* from its mark or its first operand on */
    const Operand *operands;
    size_t count;
} Machine;

static MfsPickleValue *new_value(Machine *machine, MfsPickleType type)
{
    MfsPickleValue *value = mfs_arena_alloc(machine->pickle->arena, sizeof *value);
    value->type = type;
    value->span = machine->span;
    return value;
}

static void decode_integer(MfsPickleValue *value, MfsPickleOpcode opcode)
{
    size_t size = opcode.argument.left;
    if (opcode.code == 'I') {
        value->integer = g_ascii_strtoll((const char *)opcode.argument.at, NULL, 10);
    } else if (size > sizeof value->integer) {
        value->type = MFS_PICKLE_BIG_INTEGER;
    } else {
        uint64_t bits = mfs_cursor_uint(&opcode.argument, size);
        bool is_signed = size > 0 && opcode.code != 'K' && opcode.code != 'M';
        uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
        value->integer = (int64_t)((bits ^ sign) - sign);
    }
}

/* No real name is cut, but one long string could otherwise be copied for a million globals. */
static MfsPickleValue *new_global(Machine *machine, MfsCursor module, MfsCursor name)
{
    MfsPickleValue *value = new_value(machine, MFS_PICKLE_GLOBAL);
    value->bytes =
        mfs_arena_printf(machine->pickle->arena, "%.*s.%.*s", (int)MIN(module.left, MAX_NAME_BYTES),
                         module.at, (int)MIN(name.left, MAX_NAME_BYTES), name.at);
    value->count = strlen(value->bytes);
    g_ptr_array_add(machine->pickle->globals, value);
    return value;
}

static MfsCursor text_of(const MfsPickleValue *value)
{
    return mfs_pickle_is(value, MFS_PICKLE_STRING) ? mfs_cursor(value->bytes, value->count)
                                                   : mfs_cursor("?", 1);
}

static MfsPickleValue *new_literal(Machine *machine)
{
    MfsPickleOpcode opcode = machine->opcode;
    MfsCursor argument = opcode.argument;
    if (opcode.type == MFS_PICKLE_GLOBAL) {
        size_t first = (size_t)((uint8_t *)memchr(argument.at, '\n', argument.left) - argument.at);
        return new_global(machine, mfs_cursor(argument.at, first),
                          mfs_cursor(argument.at + first + 1, argument.left - first - 2));
    }
    MfsPickleValue *value = new_value(machine, opcode.type);
    value->bytes = (const char *)argument.at;
    value->count = argument.left;
    if (opcode.type == MFS_PICKLE_BOOLEAN) {
        value->integer = opcode.code == NEWTRUE;
    } else if (opcode.type == MFS_PICKLE_INTEGER) {
        decode_integer(value, opcode);
    } else if (opcode.type == MFS_PICKLE_FLOAT) {
        memcpy(&value->real, argument.at, sizeof value->real);
        mfs_tensor_swap_bytes(&value->real, sizeof value->real, sizeof value->real);
    }
    return value;
}

static MfsPickleValue *collect(Machine *machine, MfsPickleType type, const Operand *operands,
                               size_t count)
{
    MfsPickleValue *value = new_value(machine, type);
    if (count > 0)
        value->items = mfs_arena_alloc(machine->pickle->arena, count * sizeof *value->items);
    for (; value->count < count; operands++)
        value->items[value->count++] =
            (MfsPickleItem){NULL, operands->value, operands->span, operands->span};
    if (type == MFS_PICKLE_PERSISTENT)
        g_ptr_array_add(machine->pickle->persistent_ids, (void *)mfs_pickle_at(value, 0));
    return value;
}

/* The room of a container that can grow is its count, rounded up to a power of two. */
static void add_item(Machine *machine, MfsPickleValue *container, MfsPickleItem item)
{
    size_t count = container->count;
    if ((count & (count - 1)) == 0) {
        MfsPickleItem *room =
            mfs_arena_alloc(machine->pickle->arena, MAX(2 * count, 1) * sizeof item);
        if (count > 0)
            memcpy(room, container->items, count * sizeof item);
        container->items = room;
    }
    container->items[container->count++] = item;
}

/* Python 2 gives an OrderedDict its items as an argument: a list of [key, value]. */
static void adopt_pairs(Machine *machine, MfsPickleValue *dict)
{
    const MfsPickleValue *pairs = mfs_pickle_argument(dict, 0);
    if (!g_str_equal(mfs_pickle_callee(dict), "collections.OrderedDict") ||
        !mfs_pickle_is(pairs, MFS_PICKLE_LIST) || pairs->is_shared ||
        dict->call->arguments->is_shared)
        return;
    for (const MfsPickleItem *item = pairs->items; dict->count < pairs->count; item++) {
        const MfsPickleValue *pair = item->value;
        if (!mfs_pickle_at(pair, 1))
            return;
        dict->is_shared |= pair->is_shared;
        add_item(machine, dict,
                 (MfsPickleItem){pair->items[0].value, pair->items[1].value, item->span,
                                 pair->items[0].key_span});
    }
}

static MfsPickleValue *new_object(Machine *machine, const MfsPickleValue *arguments)
{
    MfsPickleValue *object = new_value(machine, MFS_PICKLE_OBJECT);
    object->call = mfs_arena_alloc(machine->pickle->arena, sizeof *object->call);
    *object->call = (MfsPickleCall){machine->operands[0].value, arguments};
    adopt_pairs(machine, object);
    return object;
}

static void note_memo_use(Machine *machine, uint32_t slot, const MfsPickleValue *value)
{
    MfsPickleMemoUse use = {machine->span.start, slot, value};
    g_array_append_val(machine->pickle->memo_uses, use);
}

static uint32_t slot_of(Machine *machine)
{
    MfsCursor argument = machine->opcode.argument;
    return machine->opcode.operation == PICKLE_MEMOIZE ? g_hash_table_size(machine->memo)
                                                       : mfs_cursor_uint(&argument, argument.left);
}

static MfsPickleValue *fetch(Machine *machine)
{
    MfsPickleValue *value = g_hash_table_lookup(machine->memo, GUINT_TO_POINTER(slot_of(machine)));
    if (value) {
        value->is_shared = true;
        note_memo_use(machine, slot_of(machine), value);
    }
    return value;
}

/* The value that the opcode puts on the stack; NULL if it cannot. */
static MfsPickleValue *make(Machine *machine)
{
    const Operand *operands = machine->operands;
    switch (machine->opcode.operation) {
    case PICKLE_GET:
        return fetch(machine);
    case PICKLE_LITERAL:
        return new_literal(machine);
    case PICKLE_STACK_GLOBAL:
        return new_global(machine, text_of(operands[0].value), text_of(operands[1].value));
    case PICKLE_COLLECT:
        return collect(machine, machine->opcode.type, operands, machine->count);
    case PICKLE_CALL:
        return new_object(machine, operands[1].value);
    default:
        return machine->count == 0 ? NULL
                                   : new_object(machine, collect(machine, MFS_PICKLE_TUPLE,
                                                                 operands + 1, machine->count - 1));
    }
}

static bool add_items(Machine *machine, MfsPickleValue *container, bool has_keys)
{
    size_t step = has_keys ? 2 : 1;
    MfsPickleType plain = has_keys ? MFS_PICKLE_DICT : MFS_PICKLE_LIST;
    if ((container->type != plain && container->type != MFS_PICKLE_OBJECT) || machine->count % step)
        return false;
    for (size_t i = 0; i < machine->count; i += step) {
        const Operand *first = &machine->operands[i];
        const Operand *last = first + step - 1;
        /* An opcode that sets one item goes with that item. One that sets a batch takes any. */
        uint32_t end =
            machine->opcode.operands == PICKLE_TO_MARK ? last->span.end : machine->span.end;
        add_item(machine, container,
                 (MfsPickleItem){has_keys ? first->value : NULL,
                                 last->value,
                                 {first->span.start, end},
                                 first->span});
    }
    return true;
}

/* Carries out an opcode that works on the value below its operands. */
static bool change(Machine *machine, Operand *top)
{
    MfsPickleValue *value = top->value;
    MfsPickleOperation operation = machine->opcode.operation;
    bool is_definition = top->span.start == value->span.start;
    if (is_definition)
        value->span.end = machine->span.end;
    else
        machine->pickle->is_tangled = true;
    top->span.end = machine->span.end;
    if (operation == PICKLE_APPEND || operation == PICKLE_SETITEM)
        return add_items(machine, value, operation == PICKLE_SETITEM);
    if (operation == PICKLE_BUILD) {
        if (value->call)
            value->call->state = machine->operands[0].value;
        return true;
    }
    uint32_t slot = slot_of(machine);
    note_memo_use(machine, slot, value);
    machine->pickle->reuses_memo |=
        !g_hash_table_insert(machine->memo, GUINT_TO_POINTER(slot), value) || !is_definition;
    return true;
}

static guint stack_floor(const Machine *machine)
{
    const GArray *marks = machine->marks;
    return marks->len > 0 ? g_array_index(marks, Mark, marks->len - 1).height : 0;
}

/* Finds the opcode's operands, which stay on the stack for now. */
static bool find_operands(Machine *machine)
{
    GArray *stack = machine->stack;
    size_t available = stack->len - stack_floor(machine);
    bool to_mark = machine->opcode.operands == PICKLE_TO_MARK;
    machine->count = to_mark ? available : (size_t)machine->opcode.operands;
    if (machine->count > available || (to_mark && machine->marks->len == 0))
        return false;
    machine->operands = &g_array_index(stack, Operand, stack->len - machine->count);
    if (to_mark) {
        machine->span.start = g_array_index(machine->marks, Mark, machine->marks->len - 1).offset;
        g_array_set_size(machine->marks, machine->marks->len - 1);
    } else if (machine->count > 0) {
        machine->span.start = machine->operands[0].span.start;
    }
    return true;
}

static bool step(Machine *machine)
{
    if (!find_operands(machine))
        return false;
    GArray *stack = machine->stack;
    guint rest = stack->len - machine->count;
    Operand made = {.span = machine->span};
    switch (machine->opcode.operation) {
    case PICKLE_PROTO:
    case PICKLE_FRAME:
        break;
    case PICKLE_STOP:
        machine->pickle->root = machine->operands[0].value;
        break;
    case PICKLE_MARK:
        g_array_append_vals(machine->marks, &(Mark){stack->len, machine->span.start}, 1);
        break;
    case PICKLE_POP:
    case PICKLE_POP_MARK:
        machine->pickle->is_tangled = true;
        break;
    case PICKLE_PUT:
    case PICKLE_MEMOIZE:
    case PICKLE_APPEND:
    case PICKLE_SETITEM:
    case PICKLE_BUILD:
        if (rest == stack_floor(machine) ||
            !change(machine, &g_array_index(stack, Operand, rest - 1)))
            return false;
        break;
    default:
        made.value = make(machine);
        if (!made.value)
            return false;
    }
    g_array_set_size(stack, rest);
    if (made.value)
        g_array_append_val(stack, made);
    return true;
}

static bool run(MfsPickle *pickle, GError **error)
{
    g_autoptr(GArray) stack = g_array_sized_new(false, false, sizeof(Operand), 1);
    g_autoptr(GArray) marks = g_array_new(false, false, sizeof(Mark));
    g_autoptr(GHashTable) memo = g_hash_table_new(NULL, NULL);
    Machine machine = {pickle, stack, marks, memo};
    size_t size = g_bytes_get_size(pickle->bytes);
    for (MfsCursor in = mfs_cursor(g_bytes_get_data(pickle->bytes, NULL), size); in.left > 0;) {
        size_t offset = size - in.left;
        machine.opcode = mfs_pickle_next_opcode(&in);
        machine.span = (MfsPickleSpan){offset, size - in.left};
        if (!step(&machine))
            return mfs_damaged(error,
                               "the pickle is damaged: its opcode at byte %zu lacks what it "
                               "works on",
                               offset);
    }
    return true;
}

MfsPickle *mfs_pickle_read(const MfsData *data, uint64_t offset, GError **error)
{
    GBytes *bytes = mfs_pickle_load_bytes(data, offset, error);
    if (!bytes)
        return NULL;
    g_autoptr(MfsPickle) pickle = g_new(MfsPickle, 1);
    *pickle = (MfsPickle){
        .bytes = bytes,
        .globals = g_ptr_array_new(),
        .persistent_ids = g_ptr_array_new(),
        .arena = mfs_arena_new(),
        .memo_uses = g_array_new(false, false, sizeof(MfsPickleMemoUse)),
    };
    return run(pickle, error) ? g_steal_pointer(&pickle) : NULL;
}

void mfs_pickle_free(MfsPickle *pickle)
{
    if (!pickle)
        return;
    g_bytes_unref(pickle->bytes);
    g_ptr_array_unref(pickle->globals);
    g_ptr_array_unref(pickle->persistent_ids);
    g_array_unref(pickle->memo_uses);
    mfs_arena_free(pickle->arena);
    g_free(pickle);
}
