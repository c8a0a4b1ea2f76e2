#include "format.h"

#include <ctype.h>
#include <strings.h>

typedef struct {
    const char *text; /* a question mark stands for any byte */
    size_t length;
} magic;
#define MAGIC(text) \
    { text, sizeof(text) - 1 }

static bool starts_as_pnm(bytes file) {
    const uint8_t *start = file.data;
    return start[0] == 'P' && start[1] >= '1' && start[1] <= '6' &&
           (isspace(start[2]) || start[2] == '#');
}

/* Eleven bits of ones, and layer II or III. */
static bool starts_as_mp3(bytes file) {
    const uint8_t *start = file.data;
    unsigned layer = file.length > 4 ? start[1] >> 1 & 3 : 0;
    return (layer == 1 || layer == 2) && start[0] == 0xff && start[1] >= 0xe0 && start[1] != 0xfe &&
           start[2] < 0xf0;
}

/* An ID3 tag mostly starts an MP3 file, but some editors put one before FLAC too. Its length has
 * seven bits a byte. */
static bool starts_as_tagged_flac(bytes file) {
    enum { TAG_LENGTH = 6, TAG_HEADER = 10 };
    if (file.length < TAG_HEADER || memcmp(file.data, "ID3", 3) != 0) return false;
    size_t length = 0;
    for (size_t i = TAG_LENGTH; i < TAG_HEADER; i++) length = length << 7 | (file.data[i] & 0x7f);
    return TAG_HEADER + length + 4 <= file.length &&
           !memcmp(file.data + TAG_HEADER + length, "fLaC", 4);
}

static const struct known_format {
    const char *name, *extensions;
    magic magics[4];
    file_format format;
    bool (*recognises)(bytes file);
} known[] = {
    {"a .npy file", ".npy", {MAGIC("\x93NUMPY")}, {FILE_NPY}},
    {"a .npz file", ".npz", {MAGIC("PK\3\4"), MAGIC("PK\5\6")}, {FILE_NPZ}},
    {"a JPEG file", ".jpg.jpeg.jfif", {MAGIC("\xff\xd8\xff")}, {FILE_PICTURE, decode_jpeg}},
    {"a PNG file", ".png", {MAGIC("\x89PNG\r\n")}, {FILE_PICTURE, decode_png}},
    {"a WebP file", ".webp", {MAGIC("RIFF????WEBP")}, {FILE_PICTURE, decode_webp}},
    {"a GIF file", ".gif", {MAGIC("GIF87a"), MAGIC("GIF89a")}, {FILE_PICTURE, decode_gif}},
    {"a TIFF file",
     ".tif.tiff",
     {MAGIC("II*\0"), MAGIC("MM\0*"), MAGIC("II+\0"), MAGIC("MM\0+")},
     {FILE_PICTURE, decode_tiff}},
    {"a BMP file", ".bmp", {MAGIC("BM?????????????\0\0\0")}, {FILE_PICTURE, decode_bmp}},
    {"a Netpbm file", ".ppm.pgm.pbm.pnm", {{0}}, {FILE_PICTURE, decode_pnm}, starts_as_pnm},
    {"a WAV file",
     ".wav.w64.rf64",
     {MAGIC("????????WAVE"), MAGIC("riff.\x91\xcf\x11")},
     {FILE_SOUND, .decode_sound = decode_sndfile}},
    {"an AIFF file",
     ".aif.aiff.aifc",
     {MAGIC("FORM????AIF")},
     {FILE_SOUND, .decode_sound = decode_sndfile}},
    {"a CAF file", ".caf", {MAGIC("caff")}, {FILE_SOUND, .decode_sound = decode_sndfile}},
    {"a FLAC file",
     ".flac",
     {MAGIC("fLaC")},
     {FILE_SOUND, .decode_sound = decode_sndfile},
     starts_as_tagged_flac},
    {"an Ogg file", ".ogg.oga.opus", {MAGIC("OggS")}, {FILE_SOUND, .decode_sound = decode_sndfile}},
    {"an MP3 file",
     ".mp3",
     {MAGIC("ID3")},
     {FILE_SOUND, .decode_sound = decode_mp3},
     starts_as_mp3},

    {"an AVIF picture", ".avif", {MAGIC("????ftypavi")}},
    {"a HEIC picture", ".heic.heif", {MAGIC("????ftyphei"), MAGIC("????ftypmif1")}},
    {"an MP4, M4A or QuickTime file", ".mp4.m4a.mov.3gp", {MAGIC("????ftyp")}},
    {"a JPEG XL picture", ".jxl", {MAGIC("????JXL ")}},
    {"a JPEG 2000 picture", ".jp2.j2k", {MAGIC("????jP  "), MAGIC("\xff\x4f\xff\x51")}},
    {"a picture in another format",
     ".ico.tga.psd.exr.hdr.pam.pfm.qoi.dcm.svg",
     {MAGIC("8BPS"), MAGIC("v/1\1"), MAGIC("qoif"), MAGIC("#?RADIANCE")}},
    {"an AAC sound", ".aac"},
    {"an AU sound", ".au.snd", {MAGIC(".snd")}},
    {"a sound in another format",
     ".amr.wma.wv.ape.mid.sph",
     {MAGIC("#!AMR"), MAGIC("wvpk"), MAGIC("MThd"), MAGIC("NIST_1A")}},
    {"a Matroska or WebM film", ".mkv.webm", {MAGIC("\x1a\x45\xdf\xa3")}},
    {"a film", ".avi.mpg.mpeg.wmv.flv", {MAGIC("RIFF????AVI ")}},
    {"a PDF file", ".pdf", {MAGIC("%PDF-")}},
    {"a compressed file",
     ".gz.xz.zst.bz2",
     {MAGIC("\x1f\x8b\x08"),
      MAGIC("\xfd"
            "7zXZ"),
      MAGIC("\x28\xb5\x2f\xfd"), MAGIC("BZh?1AY")}},
    {"an archive", ".tar.7z.rar", {MAGIC("7z\xbc\xaf"), MAGIC("Rar!")}},
    {"an HDF5 or MATLAB file", ".h5.hdf5.mat", {MAGIC("\x89HDF"), MAGIC("MATLAB ")}},
    {"a pickle", ".pkl.pickle.pt.pth"},
    {"arrays in another format",
     ".safetensors.pb.parquet.arrow.tfrecord",
     {MAGIC("PAR1"), MAGIC("ARROW1"), MAGIC("????\0\0\0\0{\"")}},
    {"a model", ".tflite.onnx", {MAGIC("????TFL3")}},
    {"text",
     ".txt.csv.tsv.json.jsonl.xml.html.yaml.md",
     {MAGIC("\xef\xbb\xbf"), MAGIC("\xff\xfe?\0?\0?\0")}},
};

static bool has_magic(bytes file, magic m) {
    bool same = m.length && m.length <= file.length;
    for (size_t i = 0; same && i < m.length; i++)
        same = m.text[i] == '?' || (uint8_t)m.text[i] == file.data[i];
    return same;
}

static bool has_content_of(const struct known_format *k, bytes file) {
    for (size_t i = 0; i < COUNT_OF(k->magics); i++)
        if (has_magic(file, k->magics[i])) return true;
    return k->recognises && k->recognises(file);
}

static bool has_extension_among(const char *path, const char *extensions) {
    const char *extension = file_extension(path);
    size_t length = strlen(extension);
    for (const char *at = extensions; at && length; at = strchr(at + 1, '.'))
        if (!strncasecmp(at, extension, length) && (!at[length] || at[length] == '.')) return true;
    return false;
}

/* A few raw values are often printable by chance, and so are any number of dark pixels. */
static bool is_text(bytes file, size_t element_size) {
    enum { BEYOND_CHANCE = 12 };
    const char *text = (const char *)file.data;
    if (file.length > 1 && strspn(text, "0123456789+-.,;eE[] \t\r\n") == file.length &&
        strpbrk(text, " ,\n"))
        return true;
    bool printable = element_size > 1 && file.length >= BEYOND_CHANCE;
    for (size_t i = 0; printable && i < file.length; i++)
        printable = file.data[i] >= ' ' || isspace(file.data[i]);
    return printable && !text_first_invalid(text);
}

static bool refuse_foreign(const char *name) {
    return fail("expected an array, a picture or a sound in a format that `nnport run --help` "
                "lists, found %s; "
                "raw bytes go in a .raw or .bin file",
                name);
}

bool format_find(const char *path, bytes file, size_t element_size, file_format *found) {
    *found = (file_format){FILE_RAW};
    if (has_extension_among(path, ".raw.bin")) return true;
    const struct known_format *named = NULL;
    for (const struct known_format *k = known; k < known + COUNT_OF(known); k++) {
        *found = k->format;
        if (has_content_of(k, file)) return found->kind != FILE_FOREIGN || refuse_foreign(k->name);
        if (has_extension_among(path, k->extensions)) named = k;
    }
    if (named && named->format.kind == FILE_FOREIGN) return refuse_foreign(named->name);
    if (named)
        return fail("expected %s, found %zu bytes of another kind", named->name, file.length);
    found->kind = FILE_UNKNOWN;
    return !is_text(file, element_size) || refuse_foreign("text");
}
