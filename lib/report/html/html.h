/* tables_json.h - the JSON from which the html format's script makes its tables.
 *
 * Its shape is given by the types in the scripts of lib/report/web. It is no public interface.
 */
#ifndef KP_REPORT_HTML_HTML_H
#define KP_REPORT_HTML_HTML_H

#include "report/format_input.h"
#include "report/text/section.h"

int kp_draw_html(const struct kp_format_input *drawing, struct kp_writer *page,
		 struct kp_error *err);

/* These make the page fail if memory runs out. */
void kp_put_html_data(const struct kp_format_input *drawing, struct kp_writer *page);

/* A part of that: the members that give the listings of the first functions of a table. */
void kp_put_html_listings(const struct kp_section *section, const struct kp_groups *functions);

/* A string, with control characters as the text report shows them; null for NULL. */
void kp_put_html_string(const char *text, struct kp_writer *page);

/* The same for a name, shortened to fit a table. */
void kp_put_html_brief(const char *text, struct kp_writer *page);

#endif
