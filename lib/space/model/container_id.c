#include "space/model/container_id.h"

#include <ctype.h>

#include "base/cleanup.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"

/* The names are ID, RUNTIME-ID, RUNTIME-ID.scope and SLICE:RUNTIME:ID. The monitor process of CRI-O
 * and Podman has a cgroup with the same id, but is not in the container. */
const char *kp_find_container_id(const char *path)
{
	static const char monitor[] = "conmon-";
	for (const char *at = path; (at = strpbrk(at, "/-:"));) {
		at++;
		if (strspn(at, HEX_DIGITS) != KP_CONTAINER_ID_LENGTH)
			continue;
		const char *end = at + KP_CONTAINER_ID_LENGTH;
		end += kp_starts_with(end, ".scope") ? strlen(".scope") : 0;
		bool is_monitor = (size_t)(at - path) >= strlen(monitor) &&
				  kp_starts_with(at - strlen(monitor), monitor);
		if (!is_monitor && (!*end || *end == '/'))
			return at;
	}
	return NULL;
}

struct kp_container_id kp_container_of_path(const char *path)
{
	struct kp_container_id id = { "" };
	while ((path = kp_find_container_id(path)))
		memcpy(id.text, path, KP_CONTAINER_ID_LENGTH);
	return id;
}

bool kp_path_is_in_container(const char *path, const char *prefix)
{
	while ((path = kp_find_container_id(path)) && !kp_starts_with(path, prefix))
		;
	return path;
}

int kp_container_id_parse(const char *text, struct kp_container_id *prefix, struct kp_error *err)
{
	const char *scheme = strstr(text, "://");
	KP_AUTO_FREE char *copy = strdup(scheme ? scheme + strlen("://") : text);
	if (!copy)
		return kp_no_memory(err);
	char *id = kp_trim(copy);
	for (char *digit = id; *digit; digit++)
		*digit = (char)tolower((unsigned char)*digit);
	size_t length = strspn(id, HEX_DIGITS);
	if (length && !id[length] && length <= KP_CONTAINER_ID_LENGTH) {
		snprintf(prefix->text, sizeof prefix->text, "%s", id);
		return 0;
	}
	kp_error_set(err, 0, "'%s' is not a container's id, or the start of an id", text);
	kp_hint(err, "Ids are hexadecimal; docker ps, podman ps and crictl ps list them.");
	return -1;
}
