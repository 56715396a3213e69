/* embedded.h - a file that the build embeds in the program.
 *
 * The variable is named after the folder and the file: web/flame.js is kp_web_flame_js.
 */
#ifndef KP_BASE_EMBEDDED_H
#define KP_BASE_EMBEDDED_H

#include <stddef.h>

struct kp_embedded {
	const char *digest; /* "sha256-BASE64", for a Content-Security-Policy */
	const char *text;   /* with a NUL after it */
	size_t size;
};

#endif
