--- The kind "speech": a decoder that attends to an encoder's states for a window of sound.
local Batch = require "lumat.models.batch"
local Block = require "lumat.models.blocks.block"
local Decoder = require "lumat.models.decoder"
local Stack = require "lumat.models.blocks.stack"
local audio = require "lumat.audio"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local placement = require "lumat.placement"
local project = require "lumat.models.blocks.project"
local sound = require "lumat.audio.sound"
local transcription = require "lumat.models.speech.transcription"
local whisper_settings = require "lumat.models.speech.settings"

local SAMPLES_PER_POSITION = 320

local SpeechModel = nn.class("SpeechModel", Decoder)
SpeechModel.kind = "speech"
SpeechModel.INPUTS = Block.joined(Decoder.INPUTS, { memory = { check.TABLE } })
SpeechModel.DESCRIPTION = Block.joined(Decoder.DESCRIPTION, {
  bins = { check.SIZE, required = true },
  convolution = Block.REQUIRED_PART,
  downsampling = Block.REQUIRED_PART,
  encoder_positions = Block.REQUIRED_PART,
  encoder = Block.REQUIRED_PART,
})

---@param folder lumat.ModelFolder
---@param description table
function SpeechModel:init(folder, description)
  whisper_settings.check_features(folder)
  Decoder.init(self, description)
  self.window = self:part("encoder_positions").count * SAMPLES_PER_POSITION
  self.tokens = whisper_settings.tokens(folder, self:vocabulary().count)
  self.decoding = whisper_settings.decoding(folder, self.tokens)
end

--- The dtype and the device in which the model computes.
---@return lumat.Placement
function SpeechModel:placement()
  return placement(members.entries(self:part("encoder_positions"))[1].matrix)
end

--- The input of the encoder's first layer.
---@param self nn.Class
---@param samples lumat.Matrix
---@param batch lumat.Batch
---@return lumat.Matrix
local function embedded(self, samples, batch)
  local padding = lumat.zeros(1, self.window - samples:ncol(), self:placement())
  local padded = lumat.concat_cols { samples:to(self:placement()), padding }
  local x = audio.log_mel(padded, { bins = self.bins })
  x = project.activated(x, self:part("convolution"), lumat.gelu)
  x = project.activated(x, self:part("downsampling"), lumat.gelu)
  return self:apply("embedding_dropout", x + self:part("encoder_positions")(batch:positions()))
end

--- What the decoder attends to: each of its layers' keys and values for a window of sound.
---@param samples lumat.Matrix one row at 16 kHz, which is padded to `model.window` samples
---@return lumat.LayerMemory[] memory
function SpeechModel:encode(samples, ...)
  local call = self.class_name .. ":encode"
  check.no_more(call, sound.check_16_khz(call, samples, ...))
  sound.check_scale(call, samples)
  if samples:ncol() > self.window then
    local format = "there are %d samples, but the model takes %d at a time"
    check.fail(call, format, samples:ncol(), self.window)
  end
  local batch = Batch.of_length(self.window / SAMPLES_PER_POSITION)
  local states = self:part("encoder")(lumat.scope(embedded, self, samples, batch), batch)
  return Stack.memory_of(self, states)
end

SpeechModel:define_for_text("detect_language", transcription.detect_language)
SpeechModel:define_for_text("stream", transcription.stream)
SpeechModel:define_for_text("transcribe", transcription.transcribe)

return SpeechModel
