"""Every tuned number of the forecaster, with its reason. One set serves all series.

A memory is the number of values that a running mean weighs. A prior is the initial variance of a
filter's weights, and a drift is the variance that they gain at each of its steps, or in an hour.
"""

from typing import NamedTuple


class Walk(NamedTuple):
    prior: float
    drift: float


# All stages

INPUT_LIMIT = 8  # usual sizes: room for a heat wave, too little for a wild value to swamp a filter
OUTLIER_THRESHOLD = 2.5  # deviations at which a reading counts half, much as under a Student-t
ERROR_LIMIT = 6  # expected errors: the most that one reading adds to a tracked error
ROUNDING = 1e-6  # of single precision, in which state is kept: values this close are the same
LONGEST_BRIDGED_GAP_HOURS = 48  # forecasts built on stand-ins for longer are no better than none
WARM_UP_HOURS = 168  # every weekday has been seen; and the memory of the reported errors
MEMORY_DAYS = 21  # of scales and usual values: whole weeks, and few enough to follow the seasons
ERROR_MEMORY_DAYS = (
    35  # errors come in runs, and experts differ by a few per cent: that takes longer
)

# Leads

LEADS = (5, 12, 24, 48, 168)  # hours, after three short ones: the network knows what lies between
TURN_STEPS = 7  # in which each has one turn to learn; no day is a multiple of it

# Units, which make the load's features of order 1

FIRST_STEP_UNIT = 0.05  # of the load: a usual change in a step, until one has been seen
FIRST_DAY_UNIT = 0.1  # likewise, a usual deviation from the similar days
LEAST_UNIT = 1e-4  # of the load, so that a constant series has a unit

# Similar days: the weight that a day keeps for each day of its age, under each view

RECENT_DAYS = 42  # enough of each weekday for a mean
YEAR_AGO_DAYS = 14  # on either side of a year ago, whose day counts as one this old
# The last three days, which share today's weather; the last few of a type; enough of those to
# average the weather out; more for a weekday, as one in seven counts; the weeks around a year ago.
VIEW_DECAYS = (0.7, 0.75, 0.94, 0.96, 0.85)
BASELINE_DECAY = 0.97  # a past long enough not to have followed a new pattern
BASELINE_GAP_DAYS = 3  # nor to hold its first days
OTHER_TYPE_WEIGHT = 0.01  # so that a view has a value before a day of its kind has been seen
NEAREST_KIND_WEIGHTS = (0.3, 0.7, 0.5)  # for any day, more for its type, more for its weekday
NEAREST_YEAR_WEIGHT = 3  # a year ago had this season's sunrise
NEAREST_AGE_DAYS = 5  # a day this old counts half
NEAREST_MEMORY_HOURS = 2  # plus two steps: the stretch over which days are compared
NEAREST_LEVEL_WEIGHT = 0.01  # shape matters far more than level
NEAREST_DISTANCES = (1e-3, 1e4)  # bounds, so that no day takes all the weight, or loses it for long

# The network. These fix the shapes and the meaning of its inputs: a change needs new weights.

NETWORK_DAYS = 35  # five of each weekday
NEIGHBOURING_HOURS = 3  # on either side: a noisy load's habits are not punctual

# Lags

DAY_MEMORY_HOURS = 16  # of a deviation: today's weather and activity
WEEK_MEMORY_HOURS = 100  # a spell of weather
HOURS_MEMORY = 4  # the last few hours, with the noise of one averaged out
HABIT_RATE = 0.3  # a day, for the change by the UTC clock: the sun moves within a week
STRETCH_PRIOR = 0.1  # shrinks the day's amplitude towards the usual while the load is flat
STRETCH_LIMIT = 3  # units: a larger deviation is no longer in proportion to the shape
LEVEL_SCALE = 3  # a difference of levels is about this many changes; a change of slope, its inverse

# The next step

NEXT_POOLED = Walk(0.03, 2.5e-6)  # forty weights share an error of order 1, for years
NEXT_LOCAL = Walk(0.03, 3e-7)  # it sees one reading a day, and needs a longer memory
NEXT_STACKER = Walk(0.02, 4e-6)  # a few small corrections
NEXT_POOLED_SHARE = 0.4  # before the stacker has learnt better
NEXT_BIAS_RATE = 0.15  # a day: a week's mean error at this time of day
PAPER_MEMORIES = (29.4, 10.5)  # the paper's: a half-life of 20 steps for load, a span of 20 for x
PAPER_INPUT_LIMIT = 1e3  # its inputs are not centred, so they are large

# Weather and other features

CLIMATE_DAYS = 240  # sees summer and winter: for a column's scale, which then stays, and its merit
USUAL_WEATHER_DAYS = 8  # the weather to assume without a forecast: recent, yet of several spells
ANOMALY_HALF_LIFE_HOURS = 24  # of the last known departure, where a value or a load is missing
KNOWN_HALF_LIFE_HOURS = 4  # a weather forecast that ends fades out, rather than leaving a jump
ENOUGH_WEATHER = 0.5  # the share of its effect that must be known for a forecast to rely on it
LONGEST_INTERPOLATION_HOURS = 6  # the coarsest step of weather models
SMOOTHING_HALF_LIVES = (1.5, 10, 60)  # hours: air, walls, and the ground or people's habits
CURVE_KNOTS = ((-1.3, -0.5, 0.2, 0.9, 1.8), (-0.7, 0.1, 0.8), (0.1,))  # the value, walls, ground
GENERATION_KNOT = 1.0  # deviations: wind and sun generate mostly when well above their means
HINGE_SHARPNESS = 5  # bends over about the distance between knots
WEATHER_LIMIT = 5  # deviations, beyond which no curve is extrapolated
RARE_WEATHER = 1.3  # deviations, beyond which the curves rest on few days
EXTRAPOLATION_ERROR = 1.0  # of the effect of the weather beyond that
CORRECTION = Walk(0.1, 1e-5)  # of a weather forecast: tens of per cent, changing with seasons
WHITENING = 0.7  # of the last hour's departure is taken off, or any two slow swings would agree

# Selecting columns

SELECTED_COLUMNS = 5  # state grows as the square of their inputs
SELECTION_HOURS = 6  # between revisions, each of which takes in one column at most
CHANCE_HOURS = 6  # a useless column explains about so many hours' worth of the load
SELECTION_RIDGE = 0.01  # so that the small difference of two like columns is not fitted
INCUMBENCY = 1.2  # of two like columns, the selected one goes first unless the other is this good
TENURE = 2  # a change of columns loses what they had learnt, so it must be worth this much more
LEAST_RELEVANCE = 0.006  # of the variance: less does not pay for four more weights
ABSENT_DAYS = 7  # without a value, after which a column has stopped
NOTABLE_INFLUENCE = 0.1  # a forecast warns if it lacks a column with this share

# The regression on calendar and weather. Variances are relative to its noise.

LEVEL = Walk(100, 0.03)  # unknown at first; then follows within a week
DAY_TYPES = Walk(1.5, 1e-3)  # an effect of about the noise, which habits shift over months
BRIDGES = Walk(3, 1e-3)  # learnt from three days a year, so given more room
SEASONS = Walk(0.5, 5e-4)  # held back, or a young series would extrapolate its first weeks
CURVES = Walk(2, 2e-4)  # large, and as lasting as the buildings
LINES = Walk(2, 6e-4)  # generation is built faster than that
SETTLING_DRIFT = 0.012  # more for the curves, while their column's scale still moves under them
POOLED = Walk(0.05, 1e-6)  # for the filter that serves all times of day, by the hour
POOLED_LEVEL = Walk(0.05, 1e-3)  # which follows within days

# Stackers, and the mixture of experts

STACKER = Walk(0.004, 5e-7)  # the network is mostly right: more freedom costs a young series 3 %
STACKED_REGRESSION = Walk(0.1, 3e-5)  # but over months the regression may earn all the weight
STACKED_RARELY = Walk(
    2, 1.5e-5
)  # for an external forecast and for special days, of which it knows little
STACKER_MISFIT = 0.4  # of its inputs' size, as more noise: one wild day must not fix the weights
MIXTURE_POWER = 25  # an expert with 3 % more error gets half the weight
MIXTURE_HANDICAP = 2.0  # the other experts' first error, relative to the stacker's

# Known events and 0/1 features

EFFECT_FACTOR = Walk(
    0.25, 2e-6
)  # a factor may be anything from 0 to 2, and differs little each time
EFFECT_OFFSET = Walk(0.025, 2e-7)  # less, as most effects are in proportion
EFFECT_NOISE = 2.5  # day-ahead errors: the hours of one event err together
EFFECT_SPREAD = 0.15  # of an effect: how much one event differs from the next
COMMON_FLAG = 0.25  # a flag that is on more often is no event: the regression learns it by the hour
LEAST_FACTOR = 0.5  # readings under a smaller factor are not magnified into ordinary ones

# Bands

FIRST_SIZE = 1.15  # units: on series that it has not seen, the network expects too little error
FIRST_SIZE_HOURS = (2, 300)  # that this guess counts as: for the next step, and for the network
FIRST_PROFILE_WEIGHT = 4  # days that a flat first profile counts as
LEAST_SIZE = 0.002  # units, so that a band can grow again from nothing
LEAST_PROFILE = 0.02  # likewise
MEMORY_PER_LEAD = 30  # leads added to that: a band must not lean on errors from after its issue
KNOT_PACE = 0.02  # an hour: coverage holds over a few weeks
KNOT_SLOWING = 0.9  # a power of the lead, as errors come in runs of about its length
MEDIAN_PACE = 0.25  # of that: knots move faster in the tails, where readings are sparse
LEAST_ERROR = 0.0029  # of the load, less its deviations: a load that stood still may yet move
VOLATILITY_HOURS = 3  # plus four steps: errors cluster for about this long
VOLATILITY_SHARE = 0.5  # of the band that follows them
VOLATILITY_LIMIT = 10  # so that a storm of errors is soon forgotten
INFLATION_DECAY = 0.4  # a reading, of the variance that stand-ins and changes add
INFLATION_PER_GAP = 1.5  # one step's variances: errors of successive stand-ins add up, and more
INFLATION_PER_CHANGE = 3  # a new level is known from two readings only

# Screening: all hypotheses. A hazard is the chance in an hour that a run of that kind begins.

LINEAR_BELOW = 0.25  # of the usual load: differences are relative above it, and absolute below
LEAST_NOISE = 0.021  # a miss is odd at 4.7 of these: nobody wants to hear of under 10 %
FIRST_NOISE = 0.6  # more, until the shape of a day has been seen
MOST_NOISE = 1.0  # so that no long hold makes every value likely
ODD_SHARE = 0.0005  # of hours: the noise widens until no more than this many begin an odd run
TAILS_PACE = 0.08  # its rise, in logs, at each
FORETOLD = 3  # a reading this much nearer to what the columns foretold than to the usual is sound
FREEDOM = 4  # of the errors that are heavy-tailed
ALERT_PROBABILITY = 0.8  # at which a run becomes the usual one, and raises its event
LASTING_HOURS = 3  # and no sooner: a shorter excursion is a spike
RECENT_CHANGE_DAYS = 14  # in which a return ends a change, and is not another
RETURN_HAZARD = 3e-3  # most changes are undone within that time
RETURN_DAYS = 4  # on this day of a change; it is inverse to the day, as most faults are brief

# Screening: the meter

WILD_MISS = 3.3  # deviations: a wild value is as likely as this miss, so a spike begins at 4.7
WILD_DENSITY = 1 / 12  # in logs, of values that may lie anywhere in five powers of ten
SPIKE_HAZARD = 4e-3  # so that one odd reading is far likelier a spike than anything else
SCALE_HAZARD = 2.5e-4  # twice a year
FAULT_HAZARD = 2e-5  # of noise, a flat line and a wrong sign: each needs some four readings
DEVIATION_HOURS = 6  # errors a day ahead move together for about this long
UNIT_DECADES = 1.5  # no real load changes thirtyfold
PEAK_FACTOR = 1.5  # a home's load is often further from its usual for some hours
STILL_ZERO = 0.04  # of the usual load: a dead meter's noise
STILL_CHANGE = 0.01  # of a usual change
STILL_LEAST_CHANCE = 0.05  # of a still reading, where the similar days never were
STILL_FOLLOWED_HOURS = 6  # a shorter flat line is likelier to end than to last

# Screening: the load

STEP_HAZARD = 3e-4  # of a rise, and of a fall: a building has some three a year
STEP_SIZE = 0.22  # in logs: a smaller step in a noisy load is no news
SHAPE_HAZARD = 0.004  # a workday: about once a year
SHAPE_SPREAD = 4.0  # deviations, of a new pattern's lean
SHAPE_SEASONAL = 0.3  # deviations of it that seasons explain
SHAPE_ODD_DAYS = 0.05  # such as unlisted holidays
SHAPE_FLATTENING = 0.25  # of the usual shape, in the direction watched: closures flatten it too
SHAPE_WORKDAYS = (10, 100)  # to learn the usual lean's size; and the memory of that
HABIT_MOST_GAIN = 3.5  # nats an hour: four hours that recur make a habit, and two do not
HABIT_HAZARD = 1e-4  # about once a year
HABIT_LEAST_ERROR = 0.15  # of the load: a smaller gain over the model is the weather's luck
HABIT_HANDICAP = 0.2  # nats an hour: a plain mean of days must do clearly better than the model

# Plausible values, and starting afresh

LOAD_MARGIN = (
    4  # times the largest load so far: room for a home's first bath, not for an error code
)
SIGN_MARGIN = 0.3  # the same, to a sign not yet seen: a net load crosses zero by degrees
WEATHER_MARGINS = (0.5, 3)  # times the range so far: as for a temperature, and for rain or prices
SPREADS_PER_MARGIN = 20  # between those, by the range over the spread: a long tail gets more room
WEATHER_MARGIN_DAYS = 30  # and this over the days seen, as the seasons are still to come
WRONG_UNIT_SHARE = 0.25  # of a weather forecast: if more is implausible, the rest is suspect too
NEW_UNIT_DAYS = 2  # of implausible weather, after which it is taken to have a new unit
DWARFED = 10  # a value this many times smaller than the largest casts doubt on the largest
YOUNG_DAYS = 3  # of readings: up to here little is lost by starting afresh
MOST_FALSE_STARTS = 4  # after that the series is taken as it is
RECURRENCES = 1.2  # two implausible runs of about one size, and the third is believed
RECURRENCE_SPREAD = 1.0  # in logs, for "about one size"
HEALTH_DAYS = 2  # the memory of the errors that are compared with the naive ones
HARMLESS_ERROR = 0.02  # of the load, added to those: nobody minds losing by less
DEGRADED_RATIO = 1.6  # sound models of real series hardly ever pass it
LOST_RATIO = 3  # a fresh model would do better
LOST_DAYS = 3  # and a holiday or a storm would have passed

# Of the log-odds of a day's paths. The hours that set a peak are its least certain; this was chosen
# so that peak bands hold on grid zones and on buildings alike.
PEAK_WIDENING = 1.35
MEAN_WIDENING = 0.9  # likewise for a day's mean, in which errors of shape and timing cancel
