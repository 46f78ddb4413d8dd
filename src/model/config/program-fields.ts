// The top fields of the kubelet's and kube-proxy's config files, as of Kubernetes 1.34.

/** These two list the fields that holdfast leaves to the user. */
export const KUBELET_FIELDS: string = `
  address allowedUnsafeSysctls cgroupRoot cgroupsPerQOS configMapAndSecretChangeDetectionStrategy containerLogMaxFiles
  containerLogMaxSize containerLogMaxWorkers containerLogMonitorInterval contentType cpuCFSQuota cpuCFSQuotaPeriod
  cpuManagerPolicy cpuManagerPolicyOptions cpuManagerReconcilePeriod crashLoopBackOff enableContentionProfiling
  enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer
  enableSystemLogHandler enableSystemLogQuery enforceNodeAllocatable eventBurst eventRecordQPS evictionHard
  evictionMaxPodGracePeriod evictionMinimumReclaim evictionPressureTransitionPeriod evictionSoft
  evictionSoftGracePeriod failCgroupV1 failSwapOn fileCheckFrequency hairpinMode httpCheckFrequency
  imageGCHighThresholdPercent imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge
  imagePullCredentialsVerificationPolicy iptablesDropBit iptablesMasqueradeBit kernelMemcgNotification kubeAPIBurst
  kubeAPIQPS kubeReserved kubeReservedCgroup kubeletCgroups localStorageCapacityIsolation logging
  makeIPTablesUtilChains maxOpenFiles maxParallelImagePulls maxPods memoryManagerPolicy memorySwap
  memoryThrottlingFactor mergeDefaultEvictionSettings nodeLeaseDurationSeconds nodeStatusMaxImages
  nodeStatusReportFrequency nodeStatusUpdateFrequency oomScoreAdj podPidsLimit podsPerCore
  preloadedImagesVerificationAllowlist protectKernelDefaults providerID qosReserved readOnlyPort registryBurst
  registryPullQPS reservedMemory reservedSystemCPUs resolvConf runtimeRequestTimeout seccompDefault
  serializeImagePulls showHiddenMetricsForVersion shutdownGracePeriod shutdownGracePeriodByPodPriority
  shutdownGracePeriodCriticalPods singleProcessOOMKill staticPodURL staticPodURLHeader streamingConnectionIdleTimeout
  syncFrequency systemCgroups systemReserved systemReservedCgroup tlsCipherSuites tlsMinVersion topologyManagerPolicy
  topologyManagerPolicyOptions topologyManagerScope tracing userNamespaces volumeStatsAggPeriod`;

export const PROXY_FIELDS: string = `
  bindAddressHardFail configSyncPeriod conntrack detectLocal detectLocalMode enableProfiling iptables ipvs logging
  mode nftables nodePortAddresses oomScoreAdj portRange showHiddenMetricsForVersion`;

export const ALL_FIELDS: Readonly<Record<'kubelet' | 'kube-proxy', readonly string[]>> = {
  kubelet: `${KUBELET_FIELDS} apiVersion kind featureGates clusterDomain clusterDNS staticPodPath cgroupDriver
    containerRuntimeEndpoint imageServiceEndpoint tlsCertFile tlsPrivateKeyFile rotateCertificates serverTLSBootstrap
    authentication authorization port healthzPort healthzBindAddress registerNode registerWithTaints podCIDR podLogsDir
    volumePluginDir runOnce`.split(/\s+/),
  'kube-proxy':
    `${PROXY_FIELDS} apiVersion kind featureGates metricsBindAddress clusterCIDR winkernel windowsRunAsService
    bindAddress clientConnection healthzBindAddress hostnameOverride`.split(/\s+/),
};
