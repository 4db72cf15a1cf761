/* A regulator in C99. It holds measurements at their setpoints, through a model of the plant.
 *
 * You own the oaktd_regulator. Nothing here allocates or keeps state elsewhere, so regulators are
 * independent; calls on one regulator must not overlap. A call that returns a negative status has
 * learnt nothing and written no output.
 *
 * Each signal is in the units that it had in Python:
@signals@
 */
