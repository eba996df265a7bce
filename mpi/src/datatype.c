/* Builds an MPI datatype again as a layout of libpinc, from the calls that made it. */
#include <stdlib.h>

#include "internal.h"

/* The constructor of a type and its arguments, with all numbers in the order of its parameters. */
typedef struct {
    int combiner;
    PINC_Offset *numbers, ntypes;
    MPI_Datatype *types;
} Recipe;

typedef struct {
    int combiner;
    MPI_Count ints, addresses, counts, types;
} Envelope;

static int envelope_of(MPI_Datatype type, Envelope *it) {
#if MPI_VERSION >= 4
    return MPI_Type_get_envelope_c(type, &it->ints, &it->addresses, &it->counts, &it->types,
                                   &it->combiner);
#else
    int ints, addresses, types;
    int code = MPI_Type_get_envelope(type, &ints, &addresses, &types, &it->combiner);
    it->ints = ints, it->addresses = addresses, it->counts = 0, it->types = types;
    return code;
#endif
}

static void free_recipe(Recipe *recipe) {
    for (PINC_Offset i = 0; i < recipe->ntypes; i++) {
        Envelope part;
        if (!envelope_of(recipe->types[i], &part) && part.types > 0)
            MPI_Type_free(&recipe->types[i]);
    }
    free(recipe->numbers), free(recipe->types);
}

static int read_recipe(MPI_Datatype type, Envelope n, Recipe *recipe) {
    int *ints = calloc(n.ints + 1, sizeof *ints), status = NC_ENOMEM;
    MPI_Aint *addresses = calloc(n.addresses + 1, sizeof *addresses);
    MPI_Count *counts = calloc(n.counts + 1, sizeof *counts);
    PINC_Offset *next = calloc(n.ints + n.addresses + n.counts + 1, sizeof *next);
    MPI_Datatype *types = calloc(n.types + 1, sizeof *types);
    *recipe = (Recipe){n.combiner, next, 0, types};
    if (ints && addresses && counts && next && types) {
#if MPI_VERSION >= 4
        status = MPI_Type_get_contents_c(type, n.ints, n.addresses, n.counts, n.types, ints,
                                         addresses, counts, types);
#else
        status = MPI_Type_get_contents(type, n.ints, n.addresses, n.types, ints, addresses, types);
#endif
        status = status ? NC_EMPI : NC_NOERR;
    }
    if (!status) {
        /* The constructors with large counts have ints only around those of an array. */
        int before = n.combiner == MPI_COMBINER_SUBARRAY ? 1
                     : n.combiner == MPI_COMBINER_DARRAY ? 3
                                                         : 0;
        for (MPI_Count i = 0; i < before; i++) *next++ = ints[i];
        for (MPI_Count i = 0; i < n.counts; i++) *next++ = counts[i];
        for (MPI_Count i = before; i < n.ints; i++) *next++ = ints[i];
        for (MPI_Count i = 0; i < n.addresses; i++) *next++ = addresses[i];
        recipe->ntypes = n.types;
    }
    free(ints), free(addresses), free(counts);
    return status;
}

/* A layout under construction. After a failure, the steps that follow do nothing. */
typedef struct {
    PINC_Datatype layout;
    int status;
} Draft;

static void drop(Draft draft) {
    if (draft.layout) pinc_type_free(&draft.layout);
}

static Draft repeat(Draft old, PINC_Offset count, PINC_Offset block, PINC_Offset stride) {
    Draft new = {NULL, old.status};
    if (!new.status)
        new.status = pinc_type_create_hvector(count, block, stride, old.layout, &new.layout);
    return new;
}

static Draft join(PINC_Offset count, const PINC_Offset *lens, const PINC_Offset *places,
                  const PINC_Datatype *layouts, int status) {
    Draft new = {NULL, status};
    if (!status) new.status = pinc_type_create_struct(count, lens, places, layouts, &new.layout);
    return new;
}

/* It frees `old`. */
static Draft resize(Draft old, PINC_Offset low, PINC_Offset extent) {
    Draft new = {NULL, old.status};
    if (!new.status) new.status = pinc_type_create_resized(old.layout, low, extent, &new.layout);
    drop(old);
    return new;
}

static Draft draft_of(MPI_Datatype type);

/* Blocks at displacements in units of `scale` bytes. With a `step` of 0, all have one length. */
static Draft blocks(const Recipe *recipe, int step, PINC_Offset scale) {
    PINC_Offset count = recipe->numbers[0], *given = recipe->numbers + 1;
    PINC_Offset *places = given + (step ? count : 1), *lens = calloc(count + 1, sizeof *lens);
    PINC_Datatype *layouts = calloc(count + 1, sizeof *layouts);
    int status = lens && layouts ? NC_NOERR : NC_ENOMEM;
    PINC_Offset done = 0;
    for (; done < count && !status; done++) {
        lens[done] = given[done * step], places[done] *= scale;
        if (done > 0 && (recipe->ntypes == 1 || recipe->types[done] == recipe->types[done - 1])) {
            layouts[done] = layouts[done - 1];
        } else {
            Draft part = draft_of(recipe->types[done]);
            layouts[done] = part.layout, status = part.status;
        }
    }
    Draft all = join(count, lens, places, layouts, status);
    for (PINC_Offset i = 0; i < done; i++)
        if (i == 0 || layouts[i] != layouts[i - 1]) drop((Draft){layouts[i], NC_NOERR});
    free(lens), free(layouts);
    return all;
}

/* Of an axis of `len` items: `block` of them from `start`, and again every `period`. */
typedef struct {
    PINC_Offset len, start, block, period;
} Axis;

/* It frees `item`, which is `extent` bytes long. */
static Draft along(Axis axis, Draft item, PINC_Offset extent) {
    PINC_Offset left = axis.len > axis.start && axis.block > 0 ? axis.len - axis.start : 0;
    PINC_Offset whole = left < axis.block || left == 0 ? 0 : (left - axis.block) / axis.period + 1;
    PINC_Offset rest = left > whole * axis.period ? left - whole * axis.period : 0;
    Draft regular = repeat(item, whole, axis.block, axis.period * extent);
    PINC_Offset places[] = {axis.start * extent, (axis.start + whole * axis.period) * extent};
    Draft all = join(2, (PINC_Offset[]){1, rest}, places,
                     (PINC_Datatype[]){regular.layout, item.layout}, regular.status);
    drop(regular), drop(item);
    return resize(all, 0, axis.len * extent);
}

/* ndims, sizes, subsizes, starts, order */
static Axis subarray_axis(const PINC_Offset *numbers, PINC_Offset d) {
    PINC_Offset ndims = numbers[0], len = numbers[1 + d];
    return (Axis){len, numbers[1 + 2 * ndims + d], numbers[1 + ndims + d], len};
}

/* size, rank, ndims, gsizes, distribs, dargs, psizes, order */
static Axis darray_axis(const PINC_Offset *numbers, PINC_Offset d) {
    PINC_Offset place = numbers[1], ndims = numbers[2], len = numbers[3 + d];
    PINC_Offset kind = numbers[3 + ndims + d], block = numbers[3 + 2 * ndims + d];
    const PINC_Offset *grid = numbers + 3 + 3 * ndims;
    if (kind == MPI_DISTRIBUTE_NONE) return (Axis){len, 0, len, len};
    /* The grid of ranks is row-major, whatever the array's order. */
    for (PINC_Offset later = d + 1; later < ndims; later++) place /= grid[later];
    if (block == MPI_DISTRIBUTE_DFLT_DARG)
        block = kind == MPI_DISTRIBUTE_BLOCK ? (len + grid[d] - 1) / grid[d] : 1;
    return (Axis){len, place % grid[d] * block, block, grid[d] * block};
}

static Draft array(const Recipe *recipe, PINC_Offset extent) {
    const PINC_Offset *numbers = recipe->numbers;
    bool is_sub = recipe->combiner == MPI_COMBINER_SUBARRAY;
    PINC_Offset ndims = numbers[is_sub ? 0 : 2];
    PINC_Offset order = numbers[is_sub ? 1 + 3 * ndims : 3 + 4 * ndims];
    Draft part = draft_of(recipe->types[0]);
    for (PINC_Offset fastest = 0; fastest < ndims; fastest++) {
        PINC_Offset d = order == MPI_ORDER_C ? ndims - 1 - fastest : fastest;
        Axis axis = is_sub ? subarray_axis(numbers, d) : darray_axis(numbers, d);
        part = along(axis, part, extent);
        extent *= axis.len;
    }
    return part;
}

static Draft vector(const Recipe *recipe, PINC_Offset count, PINC_Offset block,
                    PINC_Offset stride) {
    Draft item = draft_of(recipe->types[0]), all = repeat(item, count, block, stride);
    drop(item);
    return all;
}

static Draft follow(const Recipe *recipe) {
    const PINC_Offset *numbers = recipe->numbers;
    MPI_Count low, extent = 0;
    if (recipe->ntypes > 0) MPI_Type_get_extent_x(recipe->types[0], &low, &extent);
    switch (recipe->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED: return draft_of(recipe->types[0]);
    case MPI_COMBINER_CONTIGUOUS: return vector(recipe, 1, numbers[0], 0);
    case MPI_COMBINER_VECTOR: return vector(recipe, numbers[0], numbers[1], numbers[2] * extent);
    case MPI_COMBINER_HVECTOR: return vector(recipe, numbers[0], numbers[1], numbers[2]);
    case MPI_COMBINER_INDEXED: return blocks(recipe, 1, extent);
    case MPI_COMBINER_INDEXED_BLOCK: return blocks(recipe, 0, extent);
    case MPI_COMBINER_HINDEXED_BLOCK: return blocks(recipe, 0, 1);
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_STRUCT: return blocks(recipe, 1, 1);
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY: return array(recipe, extent);
    default: return (Draft){NULL, NC_EUNSPTETYPE};
    }
}

/* Each part gets the bounds that MPI says it has, so its rules for padding are not needed here. */
static Draft draft_of(MPI_Datatype type) {
    Draft draft = {NULL, NC_NOERR};
    Envelope envelope;
    Recipe recipe;
    MPI_Count low, extent, size;
    if (MPI_Type_get_extent_x(type, &low, &extent) || MPI_Type_size_x(type, &size) ||
        envelope_of(type, &envelope))
        return (Draft){NULL, NC_EMPI};
    if (size == 0) return resize(join(0, NULL, NULL, NULL, NC_NOERR), low, extent);
    if (envelope.types == 0) {
        PINC_Datatype basic = predefined_type(type, envelope.combiner, size);
        return repeat((Draft){basic, basic ? NC_NOERR : NC_EUNSPTETYPE}, 1, 1, 0);
    }
    draft.status = read_recipe(type, envelope, &recipe);
    if (!draft.status) draft = follow(&recipe);
    free_recipe(&recipe);
    return resize(draft, low, extent);
}

int convert(MPI_Datatype type, MPI_Count shift, PINC_Datatype *layout) {
    MPI_Count low, extent;
    if (MPI_Type_get_extent_x(type, &low, &extent)) return NC_EMPI;
    Draft draft = draft_of(type);
    if (shift != 0) {
        Draft moved =
            join(1, &(PINC_Offset){1}, &(PINC_Offset){shift}, &draft.layout, draft.status);
        drop(draft);
        draft = resize(moved, low + shift, extent);
    }
    *layout = draft.layout;
    return draft.status;
}
