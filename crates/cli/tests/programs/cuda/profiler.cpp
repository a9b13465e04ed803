// The stand-in's range profiler. As in CUPTI, a name that it does not know spoils the host object.
// Each kernel lasts 0.5 ms and launches 6 warps, half of which hit. $DENIED refuses it all.
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <stdlib.h>
#include <string.h>

#define FUNCTION(name, type, body) \
    CUptiResult cupti##name(type *p) { \
        if (p->structSize != type##_STRUCT_SIZE) abort(); \
        body; \
        return CUPTI_SUCCESS; \
    }

static double value_of(const char *name) {
    return !strcmp(name, "gpu__time_duration.sum") ? 5e5 : !strcmp(name, "warps.sum") ? 6 : !strcmp(name, "hits.pct") ? 50 : -1;
}

FUNCTION(ProfilerInitialize, CUpti_Profiler_Initialize_Params, if (getenv("DENIED")) return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
FUNCTION(DeviceGetChipName, CUpti_Device_GetChipName_Params, p->pChipName = "chip")
FUNCTION(ProfilerGetCounterAvailability, CUpti_Profiler_GetCounterAvailability_Params, p->counterAvailabilityImageSize = 8)
FUNCTION(ProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params, p->pHostObject = (CUpti_Profiler_Host_Object *)calloc(1, 1))
FUNCTION(ProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize_Params, free(p->pHostObject))
FUNCTION(ProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params,
         if (*(char *)p->pHostObject |= value_of(p->ppMetricNames[0]) < 0) return CUPTI_ERROR_INVALID_METRIC_NAME)
FUNCTION(ProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params, p->configImageSize = 8)
FUNCTION(ProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params, )
FUNCTION(ProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues_Params,
         for (size_t i = 0; i < p->numMetrics; i++) p->pMetricValues[i] = value_of(p->ppMetricNames[i]))
FUNCTION(RangeProfilerEnable, CUpti_RangeProfiler_Enable_Params, )
FUNCTION(RangeProfilerDisable, CUpti_RangeProfiler_Disable_Params, )
FUNCTION(RangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize_Params, p->counterDataSize = 8)
FUNCTION(RangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize_Params, )
FUNCTION(RangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig_Params, if (p->replayMode != CUPTI_KernelReplay) abort())
FUNCTION(RangeProfilerStart, CUpti_RangeProfiler_Start_Params, )
FUNCTION(RangeProfilerStop, CUpti_RangeProfiler_Stop_Params, )
FUNCTION(RangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params, )
FUNCTION(RangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params, p->numTotalRanges = 1)
