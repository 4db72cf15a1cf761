/* A controller in C99: Online Attentive Kernel-based TD learning.
 *
 * You own the oaktd_agent. Nothing here allocates or keeps state elsewhere, so agents are
 * independent; calls on one agent must not overlap. A call that returns a negative status has
 * learnt nothing and chosen nothing.
 *
 * An observation is OAKTD_SENSORS numbers, in the units that the agent was trained in:
@signals@
 *
 * An action is an index from 0 to OAKTD_ACTIONS - 1. oaktd_action_values says what each one means.
 * A mask is NULL, or OAKTD_ACTIONS bytes with 1 for each action allowed and 0 for the rest.
 */
