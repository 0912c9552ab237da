---@meta

---@alias audio.Quality "best"|"medium"|"fastest"

--- One row of samples, or a function that gives a recording's pieces and then nil.
---@alias audio.Source lumat.Matrix|fun(): lumat.Matrix?

--- That, or the path of a sound file.
---@alias lumat.Recording audio.Source|string

---@class audio.LoadOptions
---@field rate? number resample to this many samples a second
---@field quality? audio.Quality of the resampling
---@field channel? integer read this one alone, counting from 1
---@field dtype? "float"|"double"
---@field device? lumat.Device

---@class audio.FbankOptions
---@field rate? number of the samples in hertz, unless they remember it
---@field bins? integer
---@field frame_length? number in milliseconds
---@field frame_shift? number in milliseconds
---@field snip_edges? boolean
---@field remove_dc_offset? boolean
---@field preemphasis? number
---@field window? "povey"|"hanning"|"hamming"|"blackman"|"sine"|"rectangular"
---@field round_to_power_of_two? boolean
---@field low_freq? number
---@field high_freq? number counted from half the rate, unless it is above 0
---@field use_energy? boolean
---@field energy_floor? number

---@class audio.MfccOptions: audio.FbankOptions
---@field ceps? integer
---@field cepstral_lifter? number

---@class lumat.TranscribeOptions
---@field language? string a code such as "en"; by default the folder's, or else it is detected
---@field task? "transcribe"|"translate"
---@field timestamps? boolean also gives the segments of the text
---@field cut? "timestamps"|"pauses" where a recording beyond one window is cut

--- A part of a recording's text, with its times in seconds.
---@alias lumat.Segment { start: number, stop: number, text: string }
