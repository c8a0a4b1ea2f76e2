#include "import/tflite/bundle.h"

#include <inttypes.h>
#include <strings.h>

enum { MAJOR_VERSION_AT = 8, HEADER_AT = 32, KNOWN_VERSION = 1 };
/* Slots of the header's tables. */
enum { HEADER_SECTIONS = 1, SECTIONS_LIST = 0 };
enum { SECTION_ITEMS, SECTION_BEGIN, SECTION_END, SECTION_KIND };
enum { ITEM_KEY, ITEM_KIND, ITEM_VALUE };
/* Kinds of section, and of item. */
enum { MODEL_SECTION = 3, WEIGHTS_SECTION = 7, STRING_ITEM = 9 };

static bool is_language_model(flat_table section) {
    const flat_vector items = flat_list(section, SECTION_ITEMS);
    nnport_scope_spend(section.bytes->scope, items.count);
    for (uint32_t i = 0; i < items.count; i++) {
        const flat_table item = flat_table_at(items, i, "item");
        if (flat_byte(item, ITEM_KIND) == STRING_ITEM &&
            !strcmp(nnport_flat_string(item, ITEM_KEY), "model_type"))
            return !strcasecmp(nnport_flat_string(flat_child(item, ITEM_VALUE), 0),
                               "tf_lite_prefill_decode");
    }
    return false;
}

static flat_table find_model(const flat_bytes *bundle) {
    const flat_table header = flat_follow(bundle, HEADER_AT);
    const flat_vector sections = flat_list(flat_child(header, HEADER_SECTIONS), SECTIONS_LIST);
    flat_table found = {bundle};
    uint32_t models = 0;
    bool certain = false;
    for (uint32_t i = 0; i < sections.count; i++) {
        const flat_table section = flat_table_at(sections, i, "section");
        if (flat_byte(section, SECTION_KIND) == WEIGHTS_SECTION)
            REFUSE(bundle->scope,
                   "a bundle whose weights lie apart from its model is not supported");
        if (flat_byte(section, SECTION_KIND) != MODEL_SECTION || certain) continue;
        found = section;
        certain = is_language_model(section);
        models++;
    }
    if (!certain && models != 1)
        REFUSE(bundle->scope,
               "expected a bundle with one model or with a language model, found %u other models",
               models);
    return found;
}

flat_bytes nnport_bundled_model(const flat_bytes *bundle) {
    const uint64_t version = flat_read(bundle, MAJOR_VERSION_AT, 4);
    if (version != KNOWN_VERSION)
        REFUSE(bundle->scope, "expected a bundle of version %d, found %" PRIu64, KNOWN_VERSION,
               version);
    const flat_table section = find_model(bundle);
    const uint64_t begin = flat_unsigned(section, SECTION_BEGIN, 8, 0);
    const uint64_t end = flat_unsigned(section, SECTION_END, 8, 0);
    if (end < begin) REFUSE(bundle->scope, "damaged: the bundle's model ends before it begins");
    return (flat_bytes){bundle->scope, nnport_flat_span(bundle, begin, end - begin), end - begin};
}
