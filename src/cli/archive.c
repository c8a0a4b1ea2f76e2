#include "archive.h"

zip_t *archive_open(bytes file) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = must(zip_source_buffer_create(file.data, file.length, false, &error));
    zip_t *archive = zip_open_from_source(source, ZIP_RDONLY, &error);
    if (!archive) {
        failure_set("expected a whole ZIP archive, found a truncated or damaged one (%s)",
                    zip_error_strerror(&error));
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return archive;
}

bool archive_unpack(zip_t *archive, const char *name, size_t limit, bytes *member) {
    *member = (bytes){0};
    zip_stat_t status;
    if (zip_stat(archive, name, 0, &status)) return fail("%s", zip_strerror(archive));
    if (status.size > limit)
        return fail("expected at most %zu MiB once unpacked, found more", limit >> 20);
    zip_file_t *stream = zip_fopen(archive, name, 0);
    if (!stream) return fail("%s", zip_strerror(archive));
    *member = (bytes){zeroed(status.size + 1, 1), status.size};
    /* The checksum is tested only by a read that meets the end. */
    char more;
    bool ok = zip_fread(stream, member->data, member->length) == (zip_int64_t)member->length &&
              !zip_fread(stream, &more, 1);
    zip_fclose(stream);
    return ok || fail("damaged: expected %zu bytes that match their checksum", member->length);
}
