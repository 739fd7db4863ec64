configuration:
  rebootDays: [mo, tu, we, th]
  startTime: "09:00"
  endTime: "16:00"
  timeZone: Europe/Berlin
gracefulDrain:
  enabled: true
