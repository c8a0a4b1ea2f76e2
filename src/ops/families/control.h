/* The operands of IF and WHILE. The data run to the end of the list. */
#ifndef NNPORT_OPS_FAMILIES_CONTROL_H
#define NNPORT_OPS_FAMILIES_CONTROL_H

enum { IF_CONDITION, IF_THEN, IF_ELSE, IF_FIRST_DATA };
enum { WHILE_CONDITION, WHILE_BODY, WHILE_FIRST_DATA };

#endif
