/* markup.h - what the svg and html formats share: escaping, and the files of lib/report/web. */
#ifndef KP_REPORT_OUTPUT_MARKUP_H
#define KP_REPORT_OUTPUT_MARKUP_H

#include "base/embedded.h"
#include "report/output/writer.h"

extern const struct kp_embedded kp_web_flame_css, kp_web_flame_js;
extern const struct kp_embedded kp_web_page_html, kp_web_page_css, kp_web_page_js;
extern const struct kp_embedded kp_web_table_js, kp_web_code_js;

/* Writes any bytes as the text of an element or of an attribute, in XML or HTML. */
void kp_put_markup(const char *text, struct kp_writer *writer);

#endif
