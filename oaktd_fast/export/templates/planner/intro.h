/* A planner in C99. It chooses continuous actions, by looking ahead through a model of the plant and its reward.
 *
 * You own the oaktd_planner. Nothing here allocates or keeps state elsewhere, so planners are
 * independent; calls on one planner must not overlap. A call that returns a negative status has
 * learnt nothing and written no action.
 *
 * Each signal is in the units that it had in Python:
@signals@
 */
