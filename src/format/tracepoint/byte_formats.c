#include "format/tracepoint/byte_formats.h"

#include "base/cursor.h"

#include <arpa/inet.h>

enum { MAC_SIZE = 6, IPV4_SIZE = 4, IPV6_SIZE = 16, UUID_SIZE = 16 };

/* How many letters from `start` on are in `set`, up to `most`. */
static size_t count_letters(struct bytes letters, size_t start, const char *set, size_t most)
{
    size_t count = 0;
    while (count < most && start + count < letters.size && letters.data[start + count] &&
           strchr(set, letters.data[start + count]))
        count++;
    return count;
}

size_t byte_format_length(struct bytes letters)
{
    if (count_letters(letters, 0, "Mm", 1))
        return 1 + count_letters(letters, 1, "RF", 1);
    if (count_letters(letters, 0, "U", 1))
        return 1 + count_letters(letters, 1, "LlBb", 1);
    if (count_letters(letters, 0, "h", 1))
        return 1 + count_letters(letters, 1, "CDN", 1);
    if (!count_letters(letters, 0, "Ii", 1))
        return 0;
    if (count_letters(letters, 1, "4", 1))
        return 2 + count_letters(letters, 2, "hnlb", 1);
    if (count_letters(letters, 1, "6", 1))
        return 2 + count_letters(letters, 2, "c", 1);
    return count_letters(letters, 1, "S", 1) ? 2 + count_letters(letters, 2, "pfschnlb", 5) : 0;
}

void print_hex_bytes(struct bytes bytes, const char *separator, struct output *out)
{
    for (size_t i = 0; i < bytes.size; i++)
        output_format(out, "%s%02x", i ? separator : "", bytes.data[i]);
}

static void print_mac(const char *letters, const uint8_t *address, struct output *out)
{
    const char *separator = letters[1] == 'F' ? "-" : ":";
    for (size_t i = 0; i < MAC_SIZE; i++)
        output_format(out, "%s%02x", i && *letters == 'M' ? separator : "",
                      address[letters[1] == 'R' ? MAC_SIZE - 1 - i : i]);
}

static void print_ipv4(const char *letters, const uint8_t *address, bool big_endian, struct output *out)
{
    bool reversed = strchr(letters, 'l') || (strchr(letters, 'h') && !big_endian);
    for (size_t i = 0; i < IPV4_SIZE; i++)
        output_format(out, "%s%0*u", i ? "." : "", *letters == 'i' ? 3 : 1,
                      address[reversed ? IPV4_SIZE - 1 - i : i]);
}

static void print_ipv6(const char *letters, const uint8_t *address, struct output *out)
{
    char compressed[INET6_ADDRSTRLEN];
    if (*letters == 'I' && strchr(letters, 'c'))
        return output_text(out, inet_ntop(AF_INET6, address, compressed, sizeof compressed));
    for (size_t i = 0; i < IPV6_SIZE; i += 2)
        output_format(out, "%s%02x%02x", i && *letters == 'I' ? ":" : "", address[i], address[i + 1]);
}

/* Prints nothing for a family other than IPv4 and IPv6. */
static void print_socket_address(const char *letters, struct bytes bytes, bool big_endian, struct output *out)
{
    struct cursor cursor = cursor_over(bytes, big_endian != (BYTE_ORDER == BIG_ENDIAN));
    uint16_t family = cursor_u16(&cursor);
    cursor.swapped = BYTE_ORDER != BIG_ENDIAN;
    uint16_t port = cursor_u16(&cursor);
    bool with_port = strchr(letters, 'p');
    if (family == AF_INET && bytes.size >= sizeof(struct sockaddr_in)) {
        print_ipv4(letters, bytes.data + offsetof(struct sockaddr_in, sin_addr), big_endian, out);
    } else if (family == AF_INET6 && bytes.size >= sizeof(struct sockaddr_in6)) {
        output_text(out, with_port ? "[" : "");
        print_ipv6(letters, bytes.data + offsetof(struct sockaddr_in6, sin6_addr), out);
        output_text(out, with_port ? "]" : "");
    } else {
        return;
    }
    if (with_port)
        output_format(out, ":%u", port);
}

/* In the little-endian form, the bytes of each of the first three groups are reversed. */
static void print_uuid(const char *letters, const uint8_t *uuid, struct output *out)
{
    static const size_t group_sizes[] = {4, 2, 2, 2, 6};
    bool little_endian = strpbrk(letters, "Ll"), upper_case = strpbrk(letters, "LB");
    for (size_t group = 0; group < COUNT_OF(group_sizes); uuid += group_sizes[group++]) {
        output_text(out, group ? "-" : "");
        for (size_t i = 0, size = group_sizes[group]; i < size; i++)
            output_format(out, upper_case ? "%02X" : "%02x",
                          uuid[little_endian && group < 3 ? size - 1 - i : i]);
    }
}

static const char *hex_dump_separator(char letter)
{
    switch (letter) {
    case 'C':
        return ":";
    case 'D':
        return "-";
    case 'N':
        return "";
    default:
        return " ";
    }
}

/* If the size is wrong, prints the word that perf prints. */
static bool check_size(struct bytes bytes, size_t size, const char *complaint, struct output *out)
{
    if (bytes.size != size)
        output_text(out, complaint);
    return bytes.size == size;
}

void byte_format_print(const char *letters, struct bytes bytes, bool big_endian, struct output *out)
{
    if (*letters == 'h') {
        print_hex_bytes(bytes, hex_dump_separator(letters[1]), out);
    } else if (*letters == 'U') {
        if (check_size(bytes, UUID_SIZE, "INVALIDUUID", out))
            print_uuid(letters, bytes.data, out);
    } else if (*letters == 'M' || *letters == 'm') {
        if (check_size(bytes, MAC_SIZE, "INVALIDMAC", out))
            print_mac(letters, bytes.data, out);
    } else if (letters[1] == '4') {
        if (check_size(bytes, IPV4_SIZE, "INVALIDIPv4", out))
            print_ipv4(letters, bytes.data, big_endian, out);
    } else if (letters[1] == '6') {
        if (check_size(bytes, IPV6_SIZE, "INVALIDIPv6", out))
            print_ipv6(letters, bytes.data, out);
    } else {
        print_socket_address(letters, bytes, big_endian, out);
    }
}

/* The byte that holds bits 8 * index and up. */
static uint8_t mask_byte(struct bytes mask, size_t index, bool big_endian)
{
    return mask.data[big_endian ? mask.size - 1 - index : index];
}

void print_bitmask(struct bytes mask, bool big_endian, struct output *out)
{
    for (size_t i = mask.size; i--;)
        output_format(out, "%02x%s", mask_byte(mask, i, big_endian), i && i % 4 == 0 ? "," : "");
}

void print_cpu_list(struct bytes mask, bool big_endian, struct output *out)
{
    size_t start = out->size, bits = 8 * mask.size;
    for (size_t first = 0, end; first < bits; first = end + 1) {
        for (end = first; end < bits && mask_byte(mask, end / 8, big_endian) >> end % 8 & 1;)
            end++;
        if (end > first)
            output_format(out, "%s%zu", out->size > start ? "," : "", first);
        if (end > first + 1)
            output_format(out, "-%zu", end - 1);
    }
}
