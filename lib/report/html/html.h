/* html.h - the html format, and what its files share.
 *
 * The types in the scripts of lib/report/web define the JSON data. It is not a public interface.
 */
#ifndef KP_REPORT_HTML_HTML_H
#define KP_REPORT_HTML_HTML_H

#include "report/format_input.h"
#include "report/text/section.h"

int kp_draw_html(const struct kp_format_input *input, struct kp_writer *writer,
		 struct kp_error *err);

/* tables_json.c: writes all the JSON data. */
void kp_put_html_data(const struct kp_format_input *input, struct kp_writer *writer);

/* listings_json.c: writes the members that hold the listings of the hottest functions. */
void kp_put_html_listings(const struct kp_section *section, const struct kp_groups *functions);

/* tables_json.c: writes a JSON string, escaped as in the text report; or null for NULL. */
void kp_put_html_string(const char *text, struct kp_writer *writer);

/* tables_json.c: writes a name as a JSON string, shortened to fit a table. */
void kp_put_html_brief(const char *text, struct kp_writer *writer);

#endif
