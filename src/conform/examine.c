#include "conform/examine.h"

#include <stdio.h>

#include "base/clock.h"
#include "conform/tap.h"

_Static_assert((int)FEATURE_COUNT <= (int)MAX_FEATURES, "a result has room for each feature");

#define FEATURE_NAME(id, name) name,
const char *nnport_feature_name(uint32_t index) {
    static const char *const names[] = {FEATURES(FEATURE_NAME)};
    return index < FEATURE_COUNT ? names[index] : NULL;
}

/* The first feature of each axis. */
static const feature axes[] = {DIRECT,   SYNCHRONOUS,  ONCE,         SPECIFIED,
                               UNTIMED,  PLAIN_MEMORY, NO_DEADLINE,  FRESH,
                               AS_GIVEN, VALID,        FEATURE_COUNT};

int nnport_examiner_open(examiner *x, catalogue *list, nnport_status *st) {
    const nnport_driver *driver;
    const nnport_device_info *info;
    x->list = list;
    TRY(api(nnport_find_device(list->options->device, &x->device), st));
    TRY(api(nnport_find_device("nnapi-reference", &x->reference), st));
    TRY(api(ANeuralNetworksDevice_wait(x->device), st));
    TRY(api(nnport_device_get_driver(x->device, &driver), st));
    TRY(api(nnport_device_get_info(x->device, &info), st));
    x->lacking = (driver->submit ? 0 : BIT(ASYNCHRONOUS) | BIT(FENCED)) |
                 (driver->open_session ? 0 : BIT(BURST)) |
                 (driver->create_buffer ? 0 : BIT(DEVICE_MEMORY)) |
                 (driver->save ? 0 : BIT(CACHED)) | (driver->create_store ? 0 : BIT(STORED));
    x->has_signed_types = info->feature_level >= ANEURALNETWORKS_FEATURE_LEVEL_4;
    return nnport_tap_open(x->device, &x->tap, st);
}

/* ---- Choosing. ---- */

static uint64_t unsuited_to_case(const examiner *x, const test_case *c) {
    uint64_t out = BIT(ENDLESS_LOOP);
    if (!x->has_signed_types || !nnport_case_has_signed_twin(c)) out |= BIT(SIGNED_TWIN);
    if (c->model_count > 1 || nnport_case_has_operation(c, ANEURALNETWORKS_RANK))
        out |= BIT(UNSPECIFIED) | BIT(TOO_SMALL);
    for (uint32_t i = 0; i < c->models->out.count; i++) {
        const case_operand *y = case_output(c, i);
        if (!tensor_bytes(&y->t)) out |= BIT(FENCED) | BIT(DEVICE_MEMORY);
        if (!i && (y->ignored || tensor_bytes(&y->t) < 2 || !y->t.shape.rank || y->t.type == PC8))
            out |= BIT(TOO_SMALL);
    }
    return out;
}

/* What cannot go with the features chosen so far. */
static uint64_t unsuited_to_trial(const trial *t) {
    if (has(t, DIRECT)) return BIT(TOO_SMALL) | BIT(SHARED_MEMORY) | BIT(HARDWARE_BUFFER);
    return BIT(CONCURRENT) | BIT(GUARD_PAGES) | BIT(SHARING) | BIT(STORED) |
           (has(t, FENCED) ? BIT(UNSPECIFIED) | BIT(TOO_SMALL) : 0) |
           (has(t, SPECIFIED) ? 0 : BIT(DEVICE_MEMORY));
}

/* Trials take the two routes and the four ways in turn, and draw the rest. The first is
 * the plainest. */
static trial choose(const examiner *x, const test_case *c, dice *d, uint32_t number,
                    uint64_t *skipped) {
    const uint32_t threads = x->list->options->threads;
    const uint64_t unsuited = unsuited_to_case(x, c);
    trial t = {0,
               threads ? threads : (uint32_t)between(d, 1, 3),
               between(d, 0, ANEURALNETWORKS_PREFER_SUSTAINED_SPEED),
               {roll(d)}};
    *skipped = 0;
    for (const feature *axis = axes; *axis != FEATURE_COUNT; axis++) {
        const uint64_t draw = *axis == DIRECT           ? number
                              : *axis == SYNCHRONOUS    ? number / 2
                              : number && !c->must_fail ? roll(d)
                                                        : 0;
        feature f = *axis + draw % (axis[1] - axis[0]);
        if (BIT(f) & (unsuited | unsuited_to_trial(&t))) f = *axis;
        /* Through the API, the runtime stands in for what a driver lacks. */
        if (has(&t, DIRECT) && BIT(f) & x->lacking) {
            *skipped |= BIT(f);
            f = *axis;
        }
        t.features |= BIT(f);
    }
    if (c->must_fail)
        t.features ^=
            BIT(VALID) |
            BIT(nnport_case_has_operation(c, ANEURALNETWORKS_WHILE) ? ENDLESS_LOOP : INVALID);
    return t;
}

/* The route, the way, and whatever else is not plain. */
static void describe(const trial *t, case_result *r) {
    int at = 0;
    for (const feature *axis = axes; *axis != FEATURE_COUNT; axis++)
        for (feature f = *axis + (*axis > SYNCHRONOUS); f < axis[1]; f++)
            if (has(t, f))
                at += snprintf(r->way + at, sizeof r->way - (size_t)at, "%s%s", at ? ", " : "",
                               nnport_feature_name(f));
}

static void tally(case_result *r, uint64_t features, outcome o) {
    for (uint32_t f = 0; f < FEATURE_COUNT; f++) r->trials[f][o] += features >> f & 1;
}

/* ---- Running. ---- */

static outcome judge(const examiner *x, test_case *c, trial *t, case_result *r, nnport_status *st) {
    const tap_log *seen = nnport_tap_begin(t);
    if (has(t, SIGNED_TWIN)) nnport_case_convert(c, U8, S8);
    const int rc = nnport_run_trial(c, t, has(t, DIRECT) ? x->tap : x->device, st);
    if (has(t, SIGNED_TWIN)) nnport_case_convert(c, S8, U8);
    r->accepted |= seen->ran;
    if (seen->fault.code) {
        *st = seen->fault;
        return FAILED;
    }
    if (rc == DECLINED) {
        const nnport_status which = *st;
        if (seen->why_not[0]) nnport_status_set(st, rc, "%s: %s", which.why, seen->why_not);
        if (!has(t, SIGNED_TWIN) || !has(t, SPECIFIED)) return SKIPPED;
        nnport_status_prefix(st, "it takes this model unsigned, and so must take it signed");
        return FAILED;
    }
    if (c->must_fail && !rc) {
        nnport_status_set(st, BROKEN_RULE, "the compute succeeded, expected an error");
        return FAILED;
    }
    if (c->must_fail ? rc == BROKEN_RULE : rc) return FAILED;
    if (r->accepted || c->must_fail) return PASSED;
    nnport_status_set(st, DECLINED, "the runtime works it out without the driver");
    return SKIPPED;
}

static outcome run_trials(const examiner *x, const entry *e, test_case *c, case_result *r,
                          nnport_status *st) {
    dice d = dice_for(~(uint64_t)x->list->options->seed, e->name);
    for (uint32_t i = 0;
         i < (c->must_fail ? MIN(2, x->list->options->trials) : x->list->options->trials); i++) {
        uint64_t skipped;
        trial t = choose(x, c, &d, i, &skipped);
        describe(&t, r);
        r->trial_started_ns = now_ns();
        const outcome o = judge(x, c, &t, r, st);
        if (o == SKIPPED && !i) return o;
        tally(r, t.features, o);
        tally(r, skipped, SKIPPED);
        if (o == FAILED) return o;
    }
    st->why[0] = 0;
    return PASSED;
}

void nnport_examine(const examiner *x, const entry *e, case_result *r) {
    test_case c;
    nnport_status st;
    *r = (case_result){FAILED, .operation = e->kind.row ? e->kind.row->code : -1};
    int rc = nnport_catalogue_case(x->list, e, &c, &st);
    if (!rc && !e->kind.row) {
        if (c.models->operation_count)
            r->operation = c.models->operations[c.models->operation_count - 1].code;
        snprintf(r->title, sizeof r->title, "%s", c.title);
    }
    if (!rc && e->kind.row && !c.must_fail) rc = nnport_consult_oracle(&c, x->reference, &st);
    if (!rc) r->outcome = run_trials(x, e, &c, r, &st);
    snprintf(r->why, sizeof r->why, "%s", st.why);
    nnport_case_free(&c);
}
