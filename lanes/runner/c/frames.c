// Frames on stdin and stdout: size (4 bytes), id (4), kind (1), then fields that each end in NUL.
#include "runner.h"

enum { HEADER = 9, MAX_REQUEST = 256 << 20 };

atomic_bool heard;
static Lock sending = LOCK_INIT;
static Buffer queued;

static bool receive(char *data, size_t size) {
    static char waiting[CHUNK];
    static size_t start, end;
    while (size) {
        if (start == end) {
            int64_t count = file_read(standard_input(), waiting, sizeof waiting);
            if (count <= 0) return false;
            start = 0, end = (size_t)count, heard = true;
        }
        size_t part = size < end - start ? size : end - start;
        memcpy(data, waiting + start, part);
        start += part, data += part, size -= part;
    }
    return true;
}

static uint32_t little_endian(const char *data) {
    const unsigned char *bytes = (const unsigned char *)data;
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

bool receive_frame(Frame *frame) {
    char header[HEADER];
    if (!receive(header, HEADER)) return false;
    uint32_t size = little_endian(header);
    frame->id = little_endian(header + 4);
    frame->kind = header[8];
    if (size > MAX_REQUEST || frame->kind < HELLO || frame->kind > FETCH) leave("received a damaged frame");
    frame->next = frame->data = allocate(size);
    frame->end = frame->data + size;
    return receive(frame->data, size);
}

char *take_field(Frame *frame) {
    char *field = frame->next, *end = memchr(field, 0, (size_t)(frame->end - field));
    if (!end) leave("received a frame that lacks a field");
    frame->next = end + 1;
    return field;
}

uint64_t take_number(Frame *frame) { return strtoull(take_field(frame), NULL, 10); }

void add_frame(Buffer *buffer, int kind, uint32_t id, const void *data, size_t size) {
    unsigned char header[HEADER] = {[8] = (unsigned char)kind};
    for (int i = 0; i < 4; i++)
        header[i] = (unsigned char)(size >> 8 * i), header[4 + i] = (unsigned char)(id >> 8 * i);
    append(buffer, header, HEADER);
    append(buffer, data, size);
}

void queue_buffer(Buffer *buffer) {
    lock(&sending);
    append(&queued, buffer->data, buffer->size);
    unlock(&sending);
}

void send_buffer(Buffer *buffer) {
    lock(&sending);
    if (queued.size) append(&queued, buffer->data, buffer->size);
    Buffer *whole = queued.size ? &queued : buffer;
    // Processes that die because the runner is leaving must not be reported as results.
    if (!leaving && !file_write(standard_output(), whole->data, whole->size)) leaving = true;
    queued.size = buffer->size = 0;
    unlock(&sending);
}

void send_frame(int kind, uint32_t id, const void *data, size_t size) {
    Buffer buffer = {0};
    add_frame(&buffer, kind, id, data, size);
    send_buffer(&buffer);
    free(buffer.data);
}

void reply(uint32_t id, bool done, Buffer *fields) {
    if (done) send_frame(DONE, id, fields->data, fields->size);
    else send_frame(REFUSED, id, failure(), strlen(failure()));
    free(fields->data);
}
