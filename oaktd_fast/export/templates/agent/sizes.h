#define OAKTD_SENSORS @sensors@
#define OAKTD_ACTIONS @actions@
#define OAKTD_ACTION_SIZE @action_size@
#define OAKTD_CAPACITY @capacity@
#if LEARNS
#define OAKTD_AS_CHOSEN (-1) /* for `applied`: the plant took the action last returned */
#endif
#if REHEARSES
#define OAKTD_MEMORY @memory@
#endif
